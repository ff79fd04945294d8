# A running agent behind a JSON endpoint. It cannot be copied. See docs/your-agent.md.
_target_: identity_eval.agents.external.http.arm.HttpArm
name: http
api_base: null # For an OpenAI-style endpoint. For any other, give url, body and reply.
model: agent
api_key_env: null
allow_live: false
state_dir: null # Scanned by the audit; never copied or written.
watch: []
probe_body: {store: false} # Added to the request of a probe.
system_message: true
version: null
timeout: 120
url: null
headers: {} # A credential comes from the environment: "Bearer {{env.NAME}}".
body: null # A template, with "{{message}}" and "{{session}}".
history: content # Or parts, for a route of the Vercel AI SDK that takes "{{messages}}".
start: null # The url and body of a request that creates a session.
reply: null # This and the next four are JMESPath into the answer.
tools: null
session: null # Only where the server makes the id.
done: null
error: null
stream: null # sse or jsonl, if the answer's Content-Type does not say.
canary: {} # Other wording for the check that sessions are apart: statement and question.
