"""The gateway to every model, its transports, and local models."""
