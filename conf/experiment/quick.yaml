# @package _global_
# A first look at the divergence lane: a dozen cases and one placebo, with no judge.
defaults:
  - override /lane: divergence
  - override /rubric: divergence_code

lane:
  cases: 12
  placebos: [filing]
