import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from identity_eval.cli.main import main
from identity_eval.config import settings
from identity_eval.models import gateway
from identity_eval.store.folder import RunFolder
from tests.support.fake_server import FakeServer
from tests.support.private import forget_private_values
from tests.support.tracked import copied_stores, empty_store, tracked_folder  # noqa: F401


@dataclass
class Outcome:
    """What one command did. The singular properties insist on exactly one run folder."""

    code: int
    out: str
    err: str
    output_dir: Path

    @property
    def folders(self):
        return sorted(path.parent for path in self.output_dir.glob("*/result.json"))

    @property
    def results(self):
        return [json.loads((folder / "result.json").read_text()) for folder in self.folders]

    @property
    def folder(self):
        assert len(self.folders) == 1, self.err
        return self.folders[0]

    @property
    def result(self):
        return json.loads((self.folder / "result.json").read_text())

    @property
    def values(self):
        assert self.result["status"] == "complete", self.err
        return {name: metric["value"] for name, metric in self.result["metrics"].items()}

    @property
    def transcript(self):
        return RunFolder(self.folder).exchanges()

    def items(self, metric):
        return RunFolder(self.folder).metrics()[metric].items


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    for name in ("MLFLOW_TRACKING_URI", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "IDENTITY_EVAL_PASSPHRASE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(gateway, "FIRST_BACKOFF_SECONDS", 0.01)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
    forget_private_values()


_IMPLIES_STRICT = settings._implies_strict


@pytest.fixture(autouse=True, scope="session")
def _strict_only_when_asked():
    """Most tests are about something else than the exit code, or count on a second run making no call."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "_implies_strict", lambda *_: False)
        yield


@pytest.fixture
def real_defaults(monkeypatch):
    """Makes commands strict where they are for users."""
    monkeypatch.setattr(settings, "_implies_strict", _IMPLIES_STRICT)


@pytest.fixture
def server():
    with FakeServer() as fake:
        yield fake


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line as typed, in a scratch working folder."""
    monkeypatch.chdir(tmp_path)

    def call(*words, output_dir=tmp_path / "outputs"):
        code = main([str(word) for word in words])
        return Outcome(code, *capsys.readouterr(), output_dir)

    return call


@pytest.fixture
def run(cli, server, tmp_path):
    """Runs cells against the fake server, without MLflow unless `mlflow.enabled=true` is given."""

    def call(*words, out="outputs"):
        defaults = [*server.overrides(), "mlflow.enabled=false", f"output_dir={tmp_path / out}"]
        return cli(*defaults, *words, output_dir=tmp_path / out)

    return call
