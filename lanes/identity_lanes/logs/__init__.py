"""Scores conversations that have already happened."""
