# The persona lane's default. With compare.baseline it is the baseline's script, and otherwise one of these.
with_a_judge: persona_written.yaml
without_a_judge: persona_default.jsonl
