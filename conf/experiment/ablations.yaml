# @package _global_
# The narrative study with its three ablations. Ten pairs of arms share Holm's correction, so it takes more seeds.
defaults:
  - override /lane: narrative

hydra:
  sweeper:
    params:
      arm: baseline,baseline_advised,avf,avf_rendered,avf_no_episodes
      seed: range(10)
