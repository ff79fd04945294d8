"""Checks and corrects scorers with people's labels."""
