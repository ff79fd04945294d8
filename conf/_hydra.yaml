# Hydra's own keys, as they hold here. config/hydra_keys.py says which of them a user may change.
hydra:
  run:
    dir: ${output_dir}
  sweep:
    dir: ${output_dir}
    subdir: "" # A cell's folder is named after its factors.
  sweeper:
    params: {}
  output_subdir: null # Hydra's own copy of the config would hold its private values.
  job:
    name: identity-eval
    chdir: false
