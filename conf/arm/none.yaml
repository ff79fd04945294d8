# For conversations that have already happened.
_target_: identity_lanes.logs.lane.NoAgent
name: none
