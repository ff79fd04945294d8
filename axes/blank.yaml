# No identity and no examples. `neutral` will not do in conversation: a small model answers small talk with its examples.
name: blank
