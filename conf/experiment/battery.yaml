# @package _global_
# Five lanes on one arm. The sweep's report and its parent run in MLflow are the report card.
defaults:
  - override /arm: memory

hydra:
  sweeper:
    params:
      lane: divergence,narrative,contamination,self_report,carryover
