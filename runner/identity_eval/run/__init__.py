"""The steps of a command: plan, prepare, collect, score, conclude and publish."""
