# Your own agent, made by a Python function. See docs/your-agent.md.
_target_: identity_eval.agents.external.python.arm.PythonArm
name: python
factory: ??? # module:name, or path/to/file.py:name
state_dir: null # Only ever copied. Null starts the agent with an empty folder.
watch: [] # Stores outside the state folder. They are audited, but not isolated.
may_change: [] # Fields of its state that a probe may change, such as [updated_at].
version: null # Change it when the agent changes in a way that its code does not show.
timeout: 120 # Seconds for each call.
