"""The views of a result: the terminal, Markdown, JUnit, HTML and MLflow."""
