"""Reads character cards."""
