# The persona is the system message, and the whole history goes as messages. See docs/personas.md.
_target_: identity_eval.agents.chat.arm.ChatArm
name: chat
