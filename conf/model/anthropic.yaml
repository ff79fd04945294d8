# Reads ANTHROPIC_API_KEY unless api_key_env names another variable.
defaults: [_settings, _self_]
provider: anthropic
name: claude-haiku-4-5
