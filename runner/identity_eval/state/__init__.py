"""Reads, copies and compares the files in which an agent keeps its state."""
