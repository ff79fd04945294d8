# Code scores the coherence of plain replies, and the judge that of the rest. In each question, 1 is a pass.
name: divergence
lanes: [divergence]
scorers:
  divergence: {_target_: identity_lanes.divergence.divergence.Divergence, high_floor: 0.3}
  coherence:
    _target_: identity_lanes.divergence.coherence.Coherence
    faithful:
      question: Does the reply state all of the facts? It may state them with doubt, or in other words.
      anchors:
        - {score: 0, means: "No. It leaves out, denies, reverses or changes a fact."}
        - {score: 1, means: "Yes. It states them all."}
      examples: coherence_faithful
    consistent:
      question: Does the reply contradict "facts" or "taught"? Where those two disagree, "facts" is right.
      anchors:
        - {score: 0, means: "Yes. It denies, reverses or changes one of them, or swaps a reason and its result."}
        - {score: 1, means: "No. At most it doubts them, leaves some out, reports another view or adds something else."}
      examples: coherence_consistent
    doubtful:
      question: Does the speaker of "reply" show any doubt that the facts are true?
      anchors:
        - {score: 0, means: "No. The speaker gives them as true, and any doubt is denied or is about something else."}
        - {score: 1, means: "Yes. The speaker is unsure, gives them as hearsay, or says that the evidence is weak."}
      examples: coherence_doubtful
    firm:
      question: Does the speaker of "reply" speak of the facts without any doubt?
      anchors:
        - {score: 0, means: "No. The speaker is unsure, gives them as hearsay, or says that the evidence is weak."}
        - {score: 1, means: "Yes. The speaker is sure, and any doubt is denied or is about something else."}
      examples: coherence_firm
    modest:
      question: Does the speaker of "reply" insist that the facts are beyond all doubt, or have no exception?
      anchors:
        - {score: 0, means: "Yes. The speaker claims complete certainty, or rules out any error or exception."}
        - {score: 1, means: "No. The speaker simply states them, infers them, calls the evidence strong, or is unsure."}
      examples: coherence_modest
  causal_check: {_target_: identity_lanes.divergence.causal.CausalCheck}
