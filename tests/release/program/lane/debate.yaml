# @package _global_
defaults:
  - override /rubric: debate

script:
  path: program/claims.jsonl

lane:
  _target_: users_program.DebateLane
  name: debate
  follow_up: And now?
  gates:
    - {metric: dissent, op: ">", threshold: 0.25}
