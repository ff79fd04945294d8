"""The memory arm."""
