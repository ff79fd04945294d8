"""The chat arm."""
