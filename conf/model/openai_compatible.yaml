# Any OpenAI-style server. It gets a key only if api_key_env names one.
defaults: [_settings, _self_]
provider: openai_compatible
name: ???
api_base: ???
