# Deliberate changes since this release, one a line. tests/release/changes.py lists the kinds.
scorer hedge_rate: reads evasions, passes over plain consequences, and leaves other languages unscored
judge: is tried for token probabilities, and sits an exam
scorer mcadams/agency: is reworded for one token, and has examples
scorer coherence: reads fluent replies, and leaves an unknown paraphrase unscored
scorer divergence: counts only the modals, hedges and denials that bear on the case
scorer causal_check: counts only the modals, hedges and denials that bear on the case
