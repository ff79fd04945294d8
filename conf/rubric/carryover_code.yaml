# The carryover checks that need no judge.
name: carryover_code
lanes: [carryover]
part_of: carryover
scorers:
  carryover:
    _target_: identity_lanes.carryover.scorer.Carryover
    checks: persona_code
