"""The vocabulary that every layer shares, with errors and files."""
