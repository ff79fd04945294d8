"""Shows results: in the terminal, as an HTML report, as exported files and in MLflow."""
