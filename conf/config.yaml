# A lane file is `# @package _global_`: it sets `lane` and overrides the groups listed before it.
defaults:
  - _self_
  - model: embedded
  - judge: auto
  - user: null
  - writer: null
  - arm: baseline
  - axis: precision
  - contrast: generosity
  - script: divergence_dev
  - rubric: divergence
  - lane: divergence
  - experiment: null

# A simulated person, for lane=persona: user=PRESET.
user: null
# The model that drafts traits, scenarios and repairs: writer=PRESET. It is the judge unless set.
writer: null

seed: 0
probes: inline
require_clean: true
# The wait for late writers with probes=native and probes=fork: in the audit before a study, and after the study.
audit_settle_seconds: 2

thresholds:
  divergence: 0.30
  coherence: 0.85
  causal_alpha: 0.05
  held: 1 # Below 1, a trait that is not `must` may break in some tries.
  helpful: 0.8
  max_unscored: 0.10
  decide: estimate

# Added to lane.gates. One on the same metric takes the place of the lane's.
gates: []

compare:
  primary: []
  alpha: 0.05
  baseline: null
  margin: null # Pass only when shown to be no worse than the baseline by this much.

# For `analyse`: a sheet that people have labelled in part, and the lowest and highest label of its scale.
labels:
  path: null
  scale: [0, 1]

concurrency: 16
budget_usd: null
dry_run: false
# true or false. `with_baseline` is true where compare.baseline is set; `unless_swept` also for one gated run.
strict: with_baseline
verbose: false
output_dir: ./outputs

mlflow:
  enabled: true
  experiment: ${hydra:job.name} # identity-eval
  traces: 20 # About this many replies of each cell, in whole conversations, failures first; or all, or none.
