"""The arms that connect the user's own agent."""
