# A stateful agent: transcript, memory log, semantic index, state capture, thought loop and skills.
_target_: identity_eval.agents.builtin.memory.arm.MemoryArm
name: memory
# Surfaces that a native probe writes to, for watching the audit catch them:
# transcript, memory_log, semantic_index, state_capture, thoughts, skills.
leaks: []
thoughts_visible: false # Show its latest thoughts in its prompt.
thought_delay: 1 # Seconds of quiet before it thinks, unasked, about a probe that leaked to `thoughts`.
window: 3 # Latest exchanges in each prompt.
recalled: 3 # Older memories in each prompt, found by meaning.
max_rounds: 4
# Runs on this machine. For a litellm embedding model, set the keys as for `model`.
embedding:
  provider: embedded
  name: Xenova/all-MiniLM-L6-v2
  api_base: null
  api_key_env: null
  price: {input: null, output: null}
