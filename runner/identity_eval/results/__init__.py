"""Run folders, and nothing else."""
