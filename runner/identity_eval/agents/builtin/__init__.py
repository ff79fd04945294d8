"""The arms whose agents are built here, around the subject's model."""
