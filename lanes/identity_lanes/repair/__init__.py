"""Finds and proves a small change that stops a break."""
