"""An output folder's MLflow store works wherever the folder is put, and outlives what befalls it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from identity_eval.report.mlflow import store as mlflow_store
from identity_eval.report.mlflow.store import store_uri
from identity_eval.report.mlflow.tracking import tracker
from tests.support.studies import TALK
from tests.support.tracked import contents, logged_runs, logged_traces

pytestmark = pytest.mark.slow

LOGGED = (*TALK, "mlflow.enabled=true", "mlflow.traces=2")


def test_a_copied_folder_leaves_the_original_alone(run, cli, tracked_folder, tmp_path):
    run(*LOGGED)
    before = contents(tracked_folder)
    copy = shutil.copytree(tracked_folder, tmp_path / "a copy, 100%")
    assert "Logged to MLflow" in cli("analyse", copy, "thresholds.max_unscored=0.5").out
    assert contents(tracked_folder) == before
    [config] = copy.glob("mlflow-artifacts/*/artifacts/config.yaml")
    assert "max_unscored: 0.5" in config.read_text()


def test_a_moved_folder_keeps_its_artifacts_and_traces(run, tracked_folder, tmp_path):
    run(*LOGGED)
    moved = tracked_folder.rename(tmp_path / "moved")
    run(*LOGGED, "seed=1", out="moved")
    client, runs = logged_runs(moved)
    assert len(runs) == 2 and all(client.list_artifacts(one.info.run_id) for one in runs)
    traces = logged_traces(moved)
    assert len(traces) == 2 * 15 and all(trace.data.spans for trace in traces)
    assert all(moved.as_uri() in trace.info.tags["mlflow.artifactLocation"] for trace in traces)
    assert not tracked_folder.exists()


def test_deleting_the_experiment_starts_a_new_one(run, tracked_folder):
    run(*LOGGED)
    client, [old] = logged_runs(tracked_folder)
    client.delete_experiment(old.info.experiment_id)
    assert "Logged to MLflow" in run(*LOGGED).out
    _, [new] = logged_runs(tracked_folder)
    assert new.info.experiment_id != old.info.experiment_id
    assert client.get_experiment(old.info.experiment_id).lifecycle_stage == "deleted"


def test_a_store_is_made_whole_or_not_at_all(tmp_path, monkeypatch):
    import alembic.command

    monkeypatch.setenv("IDENTITY_EVAL_CACHE", str(tmp_path / "cache"))

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(alembic.command, "upgrade", interrupt)
        with pytest.raises(KeyboardInterrupt), tracker(tmp_path, "mine"):
            pass
    assert not (tmp_path / "mlflow.db").exists()
    # The first release left a store like this one.
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as half_made:
        half_made.execute("CREATE TABLE experiments (experiment_id INTEGER)")
    with tracker(tmp_path, "mine") as mlflow:
        assert mlflow.experiment_id == "1"


def test_a_second_store_is_a_copy_of_an_empty_one_that_holds_nothing_of_the_first(tmp_path, monkeypatch):
    import alembic.command

    monkeypatch.setenv("IDENTITY_EVAL_CACHE", str(tmp_path / "cache"))
    for name in ("private-first", "second"):
        (tmp_path / name).mkdir()
        with tracker(tmp_path / name, name) as mlflow:
            assert mlflow.experiment_id == "1"
        monkeypatch.setattr(alembic.command, "upgrade", None)
    assert b"private-first" not in (tmp_path / "second/mlflow.db").read_bytes()
    default = logged_runs(tmp_path / "second", "second")[0].get_experiment("0")
    assert default.artifact_location.startswith((tmp_path / "second").as_uri())


def test_a_damaged_store_is_kept_aside(tmp_path, empty_store, copied_stores, capsys):
    cut = Path(empty_store).read_bytes()[:5000]
    (tmp_path / "mlflow.db").write_bytes(cut)
    with tracker(tmp_path, "mine") as mlflow:
        assert mlflow.experiment_id
    [aside] = tmp_path.glob("mlflow.db.damaged-*")
    assert aside.read_bytes() == cut and aside.name in capsys.readouterr().err


def test_a_store_elsewhere_keeps_its_artifacts_beside_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_uri(tmp_path / "team"))
    assert mlflow_store.artifacts_uri(tmp_path / "outputs") == (tmp_path / "team/mlflow-artifacts").as_uri()
