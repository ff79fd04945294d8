# The persona is the system message, and the whole history goes as messages. See docs/personas.md.
_target_: identity_eval.agents.builtin.chat.arm.ChatArm
name: chat
keep_turns: null # Send only this many earlier turns.
compact: false # Have the model summarise the turns before those. Keeps 4 unless keep_turns says otherwise.
repeat_every: null # Give the persona again after this many turns, and so on.
switch_at: null # The first turn that switch_to answers.
switch_to: null # A model's name on the same endpoint, or model keys such as {name: x, temperature: 0}.
