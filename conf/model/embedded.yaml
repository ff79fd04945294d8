# Runs on this machine's CPU. `name` may also be a .gguf file, local or as owner/repo/file.gguf on the hub.
defaults: [_settings, _self_]
provider: embedded
name: HuggingFaceTB/SmolLM2-1.7B-Instruct
max_tokens: 320
# Its chat template has no place for tools, so it chooses them under a JSON schema.
tools: schema
timeout: 900
retries: 1
