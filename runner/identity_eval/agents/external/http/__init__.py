"""Connects an agent behind an HTTP endpoint."""
