# @package _global_
# Divergence, coherence, the causal check and McAdams in one table: two arms, each with two opposite profiles.
defaults:
  - override /contrast: opposite

hydra:
  sweeper:
    params:
      lane: divergence,narrative
      arm: baseline,avf
      axis: careful,bold
      seed: range(5)
