# Every key of a model or judge, with the value that holds unless a preset says otherwise.
provider: ???
name: ???
api_base: null
api_key_env: null
temperature: 0.3
max_tokens: 1024
extra_body: {}
tools: native
logprobs: true
context_window: null
good_endings: []
timeout: 120
retries: 4
price: {input: null, output: null, cached: null, cache_write: null}
