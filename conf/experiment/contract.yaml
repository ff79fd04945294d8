# @package _global_
# The divergence contract: every public case, with each gate decided on its interval.
defaults:
  - override /lane: divergence
  - override /script: divergence_public

thresholds:
  decide: interval
