"""Shows runs in MLflow."""
