"""Compares the cells of a sweep with each other and with a baseline."""
