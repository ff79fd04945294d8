# @package _global_
# `identity-eval explain RUN` fills in `run`, and takes the models and the arm from that run.
defaults:
  - override /arm: none
  - override /axis: blank
  - override /script: persona_auto
  - override /rubric: explain

probes: inline

lane:
  _target_: identity_lanes.explain.lane.ExplainLane
  name: explain
  follows: [persona, logs]
  run: ???
  traits: [] # Only these. Empty means every trait that broke.
  max_calls: 600 # The most turns that the subject is asked for one trait.
  gates: []
