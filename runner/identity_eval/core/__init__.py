"""The types that every layer shares, and helpers for errors and files."""
