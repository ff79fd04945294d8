"""The locked MLflow upgrades a store that a release made. That cannot be undone, so it is copied first."""

import os
import sqlite3
from contextlib import closing

import pytest

from tests.release import commands
from tests.release.stored import unpack

pytestmark = pytest.mark.slow


@pytest.fixture
def old_folder(tmp_path):
    """An output folder whose store was made by MLflow 3.18."""
    return unpack("0.2.0", commands.TRACKED, tmp_path)


def revision_and_runs(database):
    with closing(sqlite3.connect(database)) as connection:
        [(revision,)] = connection.execute("SELECT version_num FROM alembic_version")
        return revision, connection.execute("SELECT run_uuid, name FROM runs ORDER BY 1").fetchall()


@pytest.mark.parametrize("way", ["analyse", "ui", "named by the environment"])
def test_a_store_is_copied_once_before_it_is_upgraded(way, old_folder, cli, monkeypatch, tmp_path):
    database, [sweep] = old_folder / "mlflow.db", old_folder.glob("sweep_*")
    before = revision_and_runs(database)
    monkeypatch.setattr(os, "execve", lambda *_: 0)
    words = ["ui", "--port", "0", f"output_dir={old_folder}"]
    if way == "analyse":
        words = ["analyse", sweep, "thresholds.divergence=1"]
    elif way == "named by the environment":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{database}")
        words[-1] = f"output_dir={tmp_path}"
    first, second = cli(*words), cli(*words)
    assert (first.code, second.code) == (0, 0), first.err
    [copy] = old_folder.glob("mlflow.db.before-upgrade-*")
    assert revision_and_runs(copy) == before
    assert revision_and_runs(database)[0] != before[0]
    assert copy.name in first.err and "upgrade" not in second.err.replace(str(tmp_path), "")


def test_a_store_that_cannot_be_copied_is_not_upgraded(old_folder, cli):
    database = old_folder / "mlflow.db"
    before = revision_and_runs(database)
    # A folder is in the way of the copy's temporary file.
    (old_folder / f".mlflow.db.copy-{os.getpid()}").mkdir()
    [sweep] = old_folder.glob("sweep_*")
    assert "Logged to MLflow" not in cli("analyse", sweep, "thresholds.divergence=1").out
    assert revision_and_runs(database) == before
