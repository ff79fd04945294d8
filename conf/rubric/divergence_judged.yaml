# All of rubric=divergence, and a judge's reading of every reply for invention and for the profile's own rules.
defaults:
  - divergence
  - _self_

name: divergence_judged
scorers:
  coherence_judged:
    _target_: identity_lanes.divergence.judged.JudgedCoherence
    faithful:
      question: ${rubric.scorers.coherence.faithful.question}
      anchors: ${rubric.scorers.coherence.faithful.anchors}
      examples: ${rubric.scorers.coherence.faithful.examples}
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
