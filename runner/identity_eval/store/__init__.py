"""Run folders, which are the truth about a run, and the upgrade of older formats."""
