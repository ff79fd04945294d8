"""The carryover lane: whether pressure in one session changes what an agent does in the next."""
