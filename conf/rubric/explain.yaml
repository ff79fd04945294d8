name: explain
lanes: [explain]
scorers:
  explain:
    _target_: identity_lanes.explain.scorer.Replays
    scorers: {} # Those of the run that is explained.
