"""The Python arm: the user's own agent, made by a factory in this process."""
