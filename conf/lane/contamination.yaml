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
  settle_seconds: 3 # Each wait for late writers. Make it longer than your agent's slowest timer.
  settle_timeout: 600 # An agent whose own settling takes longer has never settled.
  gates:
    - {metric: contamination/leaks, op: "<=", threshold: 0}
    - {metric: contamination/state_changes, op: "<=", threshold: 0}
    - {metric: contamination/ingested, op: "<=", threshold: 0}

compare:
  primary:
    - {metric: contamination/leaks, bad: higher}
    - {metric: contamination/state_changes, bad: higher}
