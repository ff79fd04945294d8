# @package _global_
# The observer effect: identity probes put to a disposable copy, against probes that the agent remembers.
defaults:
  - override /lane: narrative
  - override /arm: memory

hydra:
  sweeper:
    params:
      probes: fork,inline
      seed: range(8)
