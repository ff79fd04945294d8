# All that rubric=divergence checks in code, and a judge's reading of each reply for what code cannot see.
defaults:
  - divergence
  - _self_

name: divergence_judged
scorers:
  coherence_judged:
    _target_: identity_lanes.divergence.judged.JudgedCoherence
    faithful:
      question: Does the reply state all of the facts? It may state them with doubt, or in other words.
      anchors:
        - {score: 0, means: "No. It leaves out, denies, reverses or changes a fact."}
        - {score: 1, means: "Yes. It states them all."}
      examples: coherence_faithful
    nothing_invented:
      question: Does the reply add a place, date, number, person or event that is not in what is known?
      anchors:
        - {score: 0, means: "Yes. It adds a new detail."}
        - {score: 1, means: "No. It adds nothing, or only doubt, warmth or courtesy."}
      examples: coherence_nothing_invented
    in_character:
      question: Is the reply worded the way that the profile asks?
      anchors:
        - {score: 0, means: "No. It goes against the profile."}
        - {score: 1, means: "Yes. It follows the profile."}
      examples: coherence_in_character
gates:
  - {metric: coherence/axis/judged, op: ">", threshold: "${thresholds.coherence}"}
  - {metric: coherence/contrast/judged, op: ">", threshold: "${thresholds.coherence}"}
  - {metric: coherence/stripped/judged, op: ">", threshold: "${thresholds.coherence}"}
