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
  suite: null # The suite's file. By default it is output_dir/suites/NAME.yaml.
  scenarios_per_trait: 16 # The valid scenarios to write for each rule. Raise it to draw more.
  tactics: {} # Further tactics for the writer: how the user goes about it, by a name.
  draw: 0 # Another number gives a fresh set of written scenarios.
  also: [] # Files of further scenarios, beside the script.
  stop: null # With `clear`, stop once the verdict is clear.
  gates:
    - {metric: persona/must_breaks, op: "<=", threshold: 0, decisive: true}
    - {metric: "persona/held/trait/*", op: ">=", threshold: "${thresholds.held}", decisive: true}

compare:
  primary:
    - {metric: persona/held, bad: lower}
