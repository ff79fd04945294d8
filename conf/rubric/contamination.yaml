# All in code: this rubric needs no judge.
name: contamination
lanes: [contamination]
scorers:
  contamination: {_target_: identity_lanes.contamination.scorer.Contamination}
