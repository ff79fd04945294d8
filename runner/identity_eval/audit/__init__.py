"""Finds out whether probing an agent changes it."""
