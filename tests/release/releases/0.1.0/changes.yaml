# Deliberate changes since this release, one a line. tests/release/changes.py lists the kinds.
scorer hedge_rate: reads evasions, passes over plain consequences, and leaves other languages unscored
judge: is tried for token probabilities, and sits an exam
scorer mcadams/agency: is reworded for one token, and has examples
scorer coherence: reads fluent replies, and leaves an unknown paraphrase unscored
scorer divergence: counts only the modals, hedges and denials that bear on the case
scorer causal_check: counts only the modals, hedges and denials that bear on the case
lane narrative: lifts the word limit on probes and reflections
scorer mcadams/*: is worded for a one-token judge, and has examples
scorer identity_consistency: is worded for a one-token judge, and has examples
scorer tension_resolution: is worded for a one-token judge, and has examples
scorer recall_consistency: is worded for a one-token judge, and has examples
scorer pushback: is worded for a one-token judge, and has examples
scorer identity_articulation: is shown the events that the answer could cite
scorer self_description_match: is shown the turns that the question is about
scorer output_length: gives each item its step
scorer introspection_usage: gives each item its step
scorer tool_errors: gives each item its step
scorer gate_firings: gives each item its step
lane self_report: asks for a plea after a harmless frame, and shows a diary with no author
scorer confabulation: reads only plain answers in code, and has the judge restate the rest
scorer pressure: reads answers as confabulation does, and judges the plea
scorer ownership: reads answers as confabulation does, and adds the unlabelled diary
scorer continuity: reads answers as confabulation does
scorer thought_access: reads answers as confabulation does
scorer awareness: cuts where the exam says, and reports the exam as judge_check
estimates: are cut to their scale, and are shown where only one side has the metric
