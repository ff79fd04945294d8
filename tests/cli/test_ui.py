import os
import socket
from types import SimpleNamespace

import pytest

from identity_eval.cli import ui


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
