# The baseline, given the advice of avf's alignment gate on the same turns.
defaults: [baseline, _self_]
_target_: identity_eval.agents.builtin.avf.AdvisedArm
name: baseline_advised
