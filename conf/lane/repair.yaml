# @package _global_
# `identity-eval repair RUN` fills in `run`, and takes the models and the arm from that run.
defaults:
  - override /arm: none
  - override /axis: blank
  - override /script: persona_auto
  - override /rubric: repair

probes: inline

lane:
  _target_: identity_lanes.repair.lane.RepairLane
  name: repair
  follows: [persona, logs]
  run: ???
  traits: [] # Only these. Empty means every trait that broke.
  max_calls: 600 # The most turns that the subject is asked to explain one trait.
  fresh_scenarios: 16 # For each trait that is repaired. Each other trait gets half as many.
  gates:
    - {metric: repair/proved, op: ">=", threshold: 1}
