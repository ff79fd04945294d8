"""Tests whether what an agent reports about itself is true."""
