# Your own agent, as a program that reads and writes lines of JSON. See docs/your-agent.md.
_target_: identity_eval.agents.external.command.CommandArm
name: command
command: ??? # An argv list, such as [python,agent.py]. No shell is involved.
state_dir: null # Only ever copied. Null starts the agent with an empty folder.
watch: [] # Stores outside the state folder. They are audited, but not isolated.
may_change: [] # Fields of its state that a probe may change, such as [updated_at].
version: null # Change it when the agent changes in a way that its files do not show.
timeout: 120 # Seconds for each answer, and for exiting.
