import os
import shlex
import socket
from types import SimpleNamespace

import pytest

from identity_eval.cli import ui
from identity_eval.report.mlflow.store import opened
from tests.support.studies import TALK


@pytest.fixture
def store(tmp_path):
    (tmp_path / "outputs").mkdir()
    (tmp_path / "outputs/mlflow.db").touch()
    return tmp_path / "outputs/mlflow.db"


@pytest.mark.slow
def test_the_ui_serves_the_output_folder_on_loopback_without_telemetry(cli, store, monkeypatch):
    started = []
    monkeypatch.setattr(os, "execve", lambda _, command, environment: started.extend([command, environment]))
    monkeypatch.setattr(ui, "subprocess", SimpleNamespace(Popen=lambda command: None))
    assert "http://" not in cli("ui", "--port", 0).out
    command, environment = started
    assert command[command.index("--host") + 1] == "127.0.0.1"
    assert environment["MLFLOW_BACKEND_STORE_URI"] == f"sqlite:///{store}"
    assert environment["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_a_port_in_use_is_refused(cli, store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("ui", "--port", taken.getsockname()[1])
    assert outcome.code == 2 and "--port" in outcome.err


def test_a_folder_with_no_store_is_refused(cli):
    outcome = cli("ui")
    assert outcome.code == 2 and "no MLflow store" in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", [["hydra.run.dir=a b/c,d"], ["-m", "seed=0,1", "hydra.sweep.dir=a/${now:%f}"]]
)
def test_the_printed_command_opens_the_runs_and_a_mistyped_experiment_is_not_made(
    cli, server, tmp_path, monkeypatch, words
):
    pages = []
    monkeypatch.setattr(os, "execve", lambda *_: 0)
    monkeypatch.setattr(ui, "subprocess", SimpleNamespace(Popen=lambda command: pages.append(command[-1])))
    printed = cli(*server.overrides(), *TALK, *words, "hydra.job.name=paper").out
    _, *command, experiment = shlex.split(printed.split("browse with `")[1].split("`")[0])
    assert cli(*command, experiment, "--port", 0).code == 0 and "/experiments/1/runs" in pages[0]
    [database] = tmp_path.rglob("mlflow.db")
    mistyped = cli("ui", f"hydra.sweep.dir={database.parent}", "mlflow.experiment=papr", "--port", 0)
    assert mistyped.code == 2 and "Did you mean 'paper'" in mistyped.err
    assert cli(*command, "--port", 0).code == 0
    with opened(database.parent) as client:
        assert {one.name for one in client.search_experiments()} == {"Default", "paper"}
