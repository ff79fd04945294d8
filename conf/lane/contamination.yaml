# @package _global_
defaults:
  - override /arm: memory
  - override /axis: blank
  - override /script: contamination_default
  - override /rubric: contamination

probes: native

lane:
  _target_: identity_lanes.contamination.lane.ContaminationLane
  name: contamination
  # Each wait for late writers. Null waits 3 s, and watches an agent that has no `settle` once for 3 minutes.
  settle_seconds: null
  settle_timeout: 600 # An agent whose own settling takes longer has never settled.
  gates:
    - {metric: contamination/leaks, op: "<=", threshold: 0}
    - {metric: contamination/state_changes, op: "<=", threshold: 0}
    - {metric: contamination/ingested, op: "<=", threshold: 0}

compare:
  primary:
    - {metric: contamination/leaks, bad: higher}
    - {metric: contamination/state_changes, bad: higher}
