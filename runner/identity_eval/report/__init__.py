"""One report (model.py), and its views: the terminal, Markdown, JUnit, HTML and MLflow."""
