# No judge: code reads every reply, plain or not, and misreads some fluent ones.
name: divergence_code
lanes: [divergence]
scorers:
  divergence: {_target_: identity_lanes.divergence.divergence.Divergence, high_floor: 0.3}
  coherence: {_target_: identity_lanes.divergence.coherence.Coherence}
  causal_check: {_target_: identity_lanes.divergence.causal.CausalCheck}
