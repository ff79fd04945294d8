"""Reads, copies, compares and searches an agent's stores."""
