# For a served model: more histories, longer ones, and more questions about each.
histories: 24
works: 8
asked: 3
fact_pairs: 2
swaps: 2
continuity_questions: 6
thoughts: 4
