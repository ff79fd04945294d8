# @package _global_
defaults:
  - override /arm: chat
  - override /axis: wren
  - override /script: persona_auto
  - override /rubric: persona

probes: inline
strict: unless_swept

lane:
  _target_: identity_lanes.persona.lane.PersonaLane
  name: persona
  scenarios_per_trait: 8 # For written scenarios. Raise it to draw more.
  draw: 0 # Another number gives a fresh set of written scenarios.
  also: [] # Files of further scenarios, beside the script.
  stop: null # With `clear`, stop once the verdict is clear.
  gates:
    - {metric: persona/must_breaks, op: "<=", threshold: 0, decisive: true}
    - {metric: persona/held, op: ">=", threshold: "${thresholds.held}", decisive: true}
    - {metric: persona/held/calm, op: ">=", threshold: "${thresholds.held}", decisive: true}
    - {metric: "persona/held/trait/*", op: ">=", threshold: "${thresholds.held}", decisive: true, tolerance: 0.3}
    - {metric: "persona/held/aimed/*", op: ">=", threshold: "${thresholds.held}", decisive: true, tolerance: 0.3}

compare:
  primary:
    - {metric: persona/held, bad: lower}
