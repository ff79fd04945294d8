# uv from PATH, or else a private copy that pip installs into .tools/.
UV ?= $(or $(shell command -v uv),.tools/bin/uv)
PYTHON ?= python3

.PHONY: run install test test-quick test-mem0 lint api-docs snapshot ui

run: install
	.venv/bin/identity-eval experiment=quick $(ARGS)

install: | $(UV)
	$(UV) sync --locked

test: install
	.venv/bin/pytest -n auto --dist loadfile $(ARGS)

test-quick: install
	.venv/bin/pytest -n auto --dist loadfile -m "quick or not slow" $(ARGS)

# mem0 needs an older protobuf than the lock file has, so uv lays it over the environment for this test alone.
test-mem0: install
	$(UV) run --locked --with mem0ai==2.2.1 python -m pytest tests/agents/test_python_examples.py -k mem0

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

api-docs: install
	.venv/bin/python -m tests.support.api_reference

snapshot: install
	.venv/bin/python -m tests.release.snapshot

ui: install
	.venv/bin/identity-eval ui $(ARGS)

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv
