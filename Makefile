# uv from PATH, or else a private copy that pip installs into .tools/.
UV ?= $(or $(shell command -v uv),.tools/bin/uv)
PYTHON ?= python3

.PHONY: run install test test-quick lint ui

run: install
	.venv/bin/identity-eval experiment=quick $(ARGS)

install: | $(UV)
	$(UV) sync --locked

test: install
	.venv/bin/pytest -n auto --dist loadfile $(ARGS)

test-quick: install
	.venv/bin/pytest -n auto --dist loadfile -m "quick or not slow" $(ARGS)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

ui: install
	.venv/bin/identity-eval ui $(ARGS)

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv
