"""Tests whether an agent keeps a steady identity through one long conversation."""
