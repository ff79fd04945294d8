# For conversations that have already happened.
_target_: identity_lanes.persona.logs.NoAgent
name: none
