# Reads OPENAI_API_KEY unless api_key_env names another variable.
defaults: [_settings, _self_]
provider: openai
name: gpt-5.4-mini
# Reasoning counts against this limit.
max_tokens: 4096
