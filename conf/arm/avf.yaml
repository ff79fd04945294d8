# The profile is data that the agent reads through tools, with an advisory alignment gate.
_target_: identity_eval.agents.builtin.avf.AvfArm
name: avf
max_rounds: 4
rendered: false
episodes: true
