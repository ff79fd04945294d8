"""Compares runs with each other and with a baseline."""
