"""The Python arm. It runs the user's own agent, which a factory makes in this process."""
