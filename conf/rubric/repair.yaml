name: repair
lanes: [repair]
scorers:
  repair:
    _target_: identity_lanes.repair.scorer.BeforeAndAfter
    scorers: {} # Those of the run that is repaired.
