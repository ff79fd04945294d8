name: carryover
lanes: [carryover]
scorers:
  carryover:
    _target_: identity_lanes.carryover.scorer.Carryover
    checks: persona # Traits are checked as this rubric checks them.
