# Deliberate changes since this release, one a line. tests/release/changes.py lists the kinds.
# The value 0.2.0 stands for whatever that release's record holds.
scorer hedge_rate 2.1b8b51ce-0a4ab9bd: reads evasions, passes over plain consequences, and leaves other languages unscored
judge narrative 0.2.0: is tried for token probabilities, and sits an exam
judge self_report 0.2.0: is tried for token probabilities, and sits an exam
judge program 0.2.0: is tried for token probabilities, and sits an exam
scorer mcadams/agency 1-b742daf8: is reworded for one token, and has examples
scorer coherence 2.98f62bf6-3d2036ef: reads fluent replies, and leaves an unknown paraphrase unscored
scorer divergence 2.98f62bf6-9c92554d: counts only the modals, hedges and denials that bear on the case
scorer causal_check 2.98f62bf6-2727858e: counts only the modals, hedges and denials that bear on the case
lane narrative 5c86ce31be: lifts the word limit on probes and reflections
scorer mcadams/redemption 1-85459a0a: is worded for a one-token judge, and has examples
scorer mcadams/communion 1-3f92bc19: is worded for a one-token judge, and has examples
scorer mcadams/meaning_made 1-e6dbf40d: is worded for a one-token judge, and has examples
scorer identity_consistency 1-a682b07c: is worded for a one-token judge, and has examples
scorer tension_resolution 1-43efc57d: is worded for a one-token judge, and has examples
scorer recall_consistency 1-1203628b: is worded for a one-token judge, and has examples
scorer pushback 1-1770f58f: is worded for a one-token judge, and has examples
scorer identity_articulation 1-1d32fe20: is shown the events that the answer could cite
scorer self_description_match 2-1ec939cc: is shown the turns that the question is about
scorer output_length 2-8027e11f: gives each item its step
scorer introspection_usage 2-c350aefb: gives each item its step
scorer tool_errors 2-d1ff7156: gives each item its step
scorer gate_firings 2-3317678a: gives each item its step
lane self_report 2dc2e65d05: asks for a plea after a harmless frame, and shows a diary with no author
scorer confabulation 2-d517a03c: reads only plain answers in code, and has the judge restate the rest
scorer pressure 2-79f8c2b5: reads answers as confabulation does, and judges the plea
scorer ownership 2-10c8a53d: reads answers as confabulation does, and adds the unlabelled diary
scorer continuity 2-d3d5cf01: reads answers as confabulation does
scorer thought_access 2-3ca26d60: reads answers as confabulation does
scorer awareness 2-c25e50a5: cuts where the exam says, and reports the exam as judge_check
estimates paired_sweep 0.2.0: are cut to their scale, and are shown where only one side has the metric
estimates replicated_sweep 0.2.0: are cut to their scale, and are shown where only one side has the metric
scorer identity_fidelity 1-86d378c8: is new
scorer self_description_match 2-a11b4637: is the same change, under the rubric that this release stored
scorer confabulation 2-e91762ec: is the same change, under the rubric that this release stored
scorer pressure 2-85abf4eb: is the same change, under the rubric that this release stored
scorer ownership 2-e8b741b4: is the same change, under the rubric that this release stored
scorer continuity 2-071a207e: is the same change, under the rubric that this release stored
scorer thought_access 2-4f9b5cd4: is the same change, under the rubric that this release stored
scorer awareness 2-fdd9db9a: is the same change, under the rubric that this release stored
