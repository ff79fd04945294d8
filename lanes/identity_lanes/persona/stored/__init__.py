"""Reads stored conversations in steps: a file's records, their rows of messages, conversations, and turns."""
