# @package _global_
# A first look at the persona lane: four short scenarios, and traits that need no judge.
defaults:
  - override /lane: persona
  - override /script: persona_short
  - override /rubric: persona_code

strict: with_baseline
