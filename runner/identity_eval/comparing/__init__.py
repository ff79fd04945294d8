"""Cells against cells."""
