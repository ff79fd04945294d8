"""The terminal, the report, exports and MLflow."""
