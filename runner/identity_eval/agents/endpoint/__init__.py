"""The parts of the http arm: its options, its requests, and reading what the agent answers."""
