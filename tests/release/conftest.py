import sys

import pytest

from tests.release.stored import PROGRAM, prepare, unpack


@pytest.fixture(autouse=True)
def _as_when_recorded(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(PROGRAM)])
    prepare(server, monkeypatch.setenv)


@pytest.fixture
def stored(release, tmp_path):
    """Gives a study's output folder, as the release left it."""
    return lambda study: unpack(release, study, tmp_path)


@pytest.fixture
def run_in(cli):
    """Runs a command that must succeed, without MLflow."""

    def call(output_dir, *words):
        outcome = cli(*words, f"output_dir={output_dir}", "mlflow.enabled=false", output_dir=output_dir)
        assert outcome.code == 0, outcome.err
        return outcome

    return call
