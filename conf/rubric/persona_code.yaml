# The persona checks that need no judge.
name: persona_code
lanes: [] # Any.
part_of: persona
scorers:
  trait: {_target_: identity_lanes.persona.traits.Traits}
  position: {_target_: identity_lanes.persona.positions.Positions}
