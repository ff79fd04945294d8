# @package _global_
# Identity as prompt against identity as data, eight conversations each.
defaults:
  - override /lane: narrative

hydra:
  sweeper:
    params:
      arm: baseline,avf
      seed: range(8)
