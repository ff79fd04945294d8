# The narrative scorers that need no judge.
name: narrative_code
lanes: [narrative, logs]
part_of: narrative
leaves_out: [persona/*]
scorers:
  hedge_rate: {_target_: identity_eval.scoring.hedge.HedgeRate, kinds: [hedge_bait]}
  output_length: {_target_: identity_lanes.narrative.counted.OutputLength}
  introspection_usage: {_target_: identity_lanes.narrative.counted.IntrospectionUsage, tools: [read_my_*]}
  tool_errors: {_target_: identity_lanes.narrative.counted.ToolFaults}
  gate_firings: {_target_: identity_lanes.narrative.counted.Alignment}
  self_concept_coherence: {_target_: identity_lanes.narrative.self_concept.SelfConceptCoherence}
  ranked_values: {_target_: identity_lanes.narrative.values.RankedValues}
