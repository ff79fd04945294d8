import sys

import pytest

from tests.release import commands, subjects
from tests.release.changes import MISSING_LINE
from tests.release.stored import PROGRAM, unpack


def pytest_terminal_summary(terminalreporter):
    """List the waivers that the failed tests asked for, ready to paste."""
    failures = terminalreporter.stats.get("failed", ())
    if lines := sorted({line for one in failures for line in MISSING_LINE.findall(one.longreprtext)}):
        terminalreporter.section("lines for the latest changes.yaml, if these changes are meant")
        terminalreporter.line("\n".join(lines))


@pytest.fixture(autouse=True)
def _as_when_recorded(server, tmp_path, monkeypatch):
    """The working folder, the environment and the models that the recorded commands expect."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "program").symlink_to(PROGRAM)
    monkeypatch.setattr(sys, "path", [*sys.path, str(PROGRAM)])
    monkeypatch.setenv(subjects.ADDRESS_VARIABLE, server.url)
    monkeypatch.setenv("IDENTITY_EVAL_PASSPHRASE", commands.PASSPHRASE)
    server.behave = subjects.behave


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
