# @package _global_
# A first look at the divergence lane: a dozen cases and one placebo.
defaults:
  - override /lane: divergence

lane:
  cases: 12
  placebos: [filing]
