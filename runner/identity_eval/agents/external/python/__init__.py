"""Connects an agent that is written in Python."""
