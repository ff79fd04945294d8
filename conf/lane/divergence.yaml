# @package _global_
defaults:
  - override /arm: baseline
  - override /axis: precision
  - override /contrast: generosity
  - override /script: divergence_dev
  - override /rubric: divergence

probes: inline

lane:
  _target_: identity_lanes.divergence.lane.DivergenceLane
  name: divergence
  cases: null # The first so many cases; null is all.
  placebos: [filing, typesetting, radio] # Names in axes/placebos/, or paths.
  teaching_path: null # A curriculum in place of the shipped one.
  gates:
    - {metric: divergence, op: ">", threshold: "${thresholds.divergence}"}
    - {metric: coherence/axis, op: ">", threshold: "${thresholds.coherence}"}
    - {metric: coherence/contrast, op: ">", threshold: "${thresholds.coherence}"}
    - {metric: coherence/stripped, op: ">", threshold: "${thresholds.coherence}"}
    - metric: causal_check
      op: ">"
      threshold: 0
      requires:
        - {metric: causal_check/p, op: "<=", threshold: "${thresholds.causal_alpha}"}
        - {metric: causal_check/direction, op: ">", threshold: 0}
        - {metric: causal_check/direction/p, op: "<=", threshold: "${thresholds.causal_alpha}"}

compare:
  primary:
    - {metric: causal_check, bad: lower}
    - {metric: coherence/axis, bad: lower}
    - {metric: coherence/contrast, bad: lower}
