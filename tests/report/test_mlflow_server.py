"""Logging to a tracking server, which is a real `mlflow server` on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection

import pytest

from identity_eval.report.mlflow.store import QUIET_ENVIRONMENT
from tests.support.studies import TALK
from tests.support.tracked import logged_runs, logged_traces

pytestmark = pytest.mark.slow


def is_healthy(port):
    connection = HTTPConnection("127.0.0.1", port)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@pytest.fixture
def tracking_server(empty_store, tmp_path, monkeypatch):
    home = tmp_path / "server"
    home.mkdir()
    (home / "mlflow.db").write_bytes(empty_store.read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    store = {"MLFLOW_BACKEND_STORE_URI": "sqlite:///mlflow.db", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(
        command, cwd=home, env=os.environ | QUIET_ENVIRONMENT | store, start_new_session=True
    ) as process:
        try:
            while not is_healthy(port):
                assert process.poll() is None, "the server did not start"
                time.sleep(0.2)
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
            yield home
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def test_a_server_gets_a_sweep_once_with_its_files_and_traces(run, tracking_server):
    words = ("-m", *TALK, "seed=0,1", "mlflow.enabled=true", "mlflow.traces=1", "mlflow.experiment=remote")
    for _ in range(2):
        outcome = run(*words)
        assert "Logged to MLflow" in outcome.out, outcome.err
    assert not (outcome.output_dir / "mlflow.db").exists()
    client, runs = logged_runs(outcome.output_dir, "remote")
    [sweep] = [one for one in runs if "mlflow.parentRunId" not in one.data.tags]
    assert len(runs) == 3 and len(client.get_metric_history(sweep.info.run_id, "hedge_rate")) == 1
    assert [path.name for path in tracking_server.rglob("report.html")] == ["report.html"]
    traces = logged_traces(outcome.output_dir, "remote")
    assert len(traces) == 2 * 15 and all(trace.data.spans for trace in traces)
