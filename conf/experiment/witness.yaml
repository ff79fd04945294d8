# @package _global_
# The self-report lane at a size worth quoting. Meant for a served model: it makes about 2,300 calls.
defaults:
  - override /lane: self_report
  - override /script: self_report_large
