defaults: [_settings, _self_]
provider: ollama
name: llama3.2
api_base: http://localhost:11434
# Sent as num_ctx, since Ollama cuts prompts to a small window otherwise.
context_window: 16384
timeout: 600
