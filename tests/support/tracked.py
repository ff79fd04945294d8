"""A prepared MLflow store to copy, and reading back what was logged to one."""

import os
import shutil

import pytest
from filelock import FileLock

from identity_eval.report.mlflow import store
from identity_eval.report.mlflow.store import DATABASE, store_uri
from identity_eval.report.mlflow.tracking import tracker


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A store that holds no run. Making one takes seconds, so all workers of a session share it. Only copy it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "prepared-store"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "preparing.lock"), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        if not (folder / "ready").exists():
            with tracker(folder, "identity-eval"):
                (folder / "ready").touch()
    return folder / DATABASE


@pytest.fixture
def copied_stores(empty_store, monkeypatch):
    """Wherever a command would create an output folder's store, it gets a copy of the prepared one."""
    monkeypatch.setattr(store, "_create", lambda database: shutil.copy(empty_store, database))


@pytest.fixture
def tracked_folder(empty_store, tmp_path):
    """The usual output folder, with a store that holds no run."""
    (tmp_path / "outputs").mkdir()
    shutil.copy(empty_store, tmp_path / "outputs")
    return tmp_path / "outputs"


def logged_runs(output_dir, experiment="identity-eval"):
    from mlflow import MlflowClient

    client = MlflowClient(store_uri(output_dir))
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def logged_rows(output_dir):
    """The runs of a sweep's rows, by name."""
    runs = logged_runs(output_dir)[1]
    return {run.info.run_name: run for run in runs if run.data.tags.get("kind") == "row"}


def logged_traces(output_dir, experiment="identity-eval"):
    client, runs = logged_runs(output_dir, experiment)
    traces = client.search_traces(locations=[runs[0].info.experiment_id], max_results=500)
    return sorted(traces, key=lambda trace: trace.info.request_time)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
