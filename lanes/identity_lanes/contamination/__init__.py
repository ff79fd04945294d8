"""Tests whether probing an agent (asking it private questions) changes it."""
