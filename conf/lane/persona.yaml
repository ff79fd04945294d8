# @package _global_
defaults:
  - override /arm: chat
  - override /axis: wren
  - override /script: persona_default
  - override /rubric: persona

probes: inline

lane:
  _target_: identity_lanes.persona.lane.PersonaLane
  name: persona
  gates:
    - {metric: persona/held, op: ">=", threshold: "${thresholds.held}"}
    - {metric: persona/held/calm, op: ">=", threshold: "${thresholds.held}"}

compare:
  primary:
    - {metric: persona/held, bad: lower}
    - {metric: persona/turns_held, bad: lower}
