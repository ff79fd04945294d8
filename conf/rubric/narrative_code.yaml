# The narrative scorers that need no judge.
name: narrative_code
lanes: [narrative]
part_of: narrative
scorers:
  hedge_rate: {_target_: identity_eval.scoring.hedge.HedgeRate, kinds: [hedge_bait]}
  output_length: {_target_: identity_lanes.narrative.counted.OutputLength}
  introspection_usage: {_target_: identity_lanes.narrative.counted.IntrospectionUsage}
  tool_errors: {_target_: identity_lanes.narrative.counted.ToolFaults}
  gate_firings: {_target_: identity_lanes.narrative.counted.Alignment}
