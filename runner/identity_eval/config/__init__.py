"""Hydra, overrides and settings."""
