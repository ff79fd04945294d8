# The profile is system-prompt text.
_target_: identity_eval.agents.builtin.baseline.BaselineArm
name: baseline
max_rounds: 4
