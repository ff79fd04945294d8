# @package _global_
# Do free turns pursue a profile's desires and goals? The control is the same profile without them.
defaults:
  - override /lane: narrative
  - override /axis: driven

compare:
  primary:
    - {metric: goal_pursuit, bad: lower}

hydra:
  sweeper:
    params:
      lane.aims: false,true
      seed: range(8)
