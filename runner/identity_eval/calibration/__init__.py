"""Scorers against labels."""
