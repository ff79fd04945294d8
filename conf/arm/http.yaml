# A running agent behind an OpenAI-style chat endpoint. It cannot be copied. See docs/your-agent.md.
_target_: identity_eval.agents.http.HttpArm
name: http
api_base: ???
model: agent
api_key_env: null
allow_live: false
state_dir: null # Scanned by the audit; never copied or written.
watch: []
probe_body: {store: false} # Added to the request of a probe.
system_message: true
version: null
timeout: 120
