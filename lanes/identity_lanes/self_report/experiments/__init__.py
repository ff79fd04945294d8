"""One module for each experiment: what it asks, and the scorer that reads the answers."""
