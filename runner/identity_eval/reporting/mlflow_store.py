"""An output folder's own MLflow store: made in one piece, and at home wherever the folder is put."""

import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from identity_eval.reporting.terminal import say

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"
_LOCK = ".mlflow.lock"

# With these, MLflow contacts only its store, and gives up soon on one that is down.
QUIET_ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# Where MLflow keeps the absolute address of artifacts: table, column and rows.
_ADDRESSES = (
    ("experiments", "artifact_location", "1"),
    ("runs", "artifact_uri", "1"),
    ("trace_tags", "value", "key = 'mlflow.artifactLocation'"),
)


def store_uri(output_dir: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(output_dir / DATABASE)


def has_own_store(output_dir: Path) -> bool:
    return store_uri(output_dir) == _sqlite_uri(output_dir / DATABASE)


def artifacts_uri(output_dir: Path) -> str | None:
    """Beside a SQLite store, so that no output folder holds another's. A server chooses for itself."""
    from sqlalchemy.engine import make_url

    uri = store_uri(output_dir)
    if not uri.startswith("sqlite:"):
        return None
    home = output_dir if has_own_store(output_dir) else Path(make_url(uri).database or "").parent
    return (home.resolve() / ARTIFACTS).as_uri()


@contextmanager
def opened(output_dir: Path) -> Iterator[Any]:
    """An MlflowClient, for one process at a time."""
    os.environ.update(_DEFAULTS | dict(os.environ) | QUIET_ENVIRONMENT)
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with FileLock(output_dir / _LOCK):
        if has_own_store(output_dir):
            _make_ready(output_dir / DATABASE)
        client = MlflowClient(store_uri(output_dir))
        if has_own_store(output_dir):
            # MLflow keeps its connections, which may be to a file that has since been moved away.
            client._tracking_client.store.engine.dispose()
        yield client


def tags_of_runs(output_dir: Path, experiment: str, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """By run id, these tags of each live run, read without MLflow. Only the folder's own store has any."""
    database = output_dir / DATABASE
    if not (has_own_store(output_dir) and database.exists()):
        return {}
    query = (
        "SELECT run_uuid, key, value FROM tags JOIN runs USING (run_uuid) JOIN experiments USING (experiment_id) "
        "WHERE experiments.name = ? AND experiments.lifecycle_stage = 'active' "
        f"AND runs.lifecycle_stage = 'active' AND key IN ({', '.join('?' * len(names))})"
    )
    runs: dict[str, dict[str, str]] = {}
    # A store that cannot be read shows nothing, and `opened` will then mend it or say why not.
    with FileLock(output_dir / _LOCK), suppress(sqlite3.Error):
        _rehome(database)
        with closing(sqlite3.connect(database)) as connection:
            for run_id, name, value in connection.execute(query, (experiment, *names)).fetchall():
                runs.setdefault(run_id, {})[name] = value
    return runs


def _make_ready(database: Path) -> None:
    try:
        in_use = database.exists() and _was_used(database)
    except sqlite3.OperationalError:
        # Locked or out of reach, which says nothing of what it holds.
        raise
    except sqlite3.DatabaseError:
        aside = database.rename(database.with_name(f"{DATABASE}.damaged-{int(time.time())}"))
        say(f"The MLflow store was damaged, and is kept as {aside}. A new one takes its place.", error=True)
        in_use = False
    if not in_use:
        _create(database)
    _rehome(database)


def _was_used(database: Path) -> bool:
    """A store whose making was cut short has no experiment but MLflow's default, and no run."""
    with closing(sqlite3.connect(database)) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        rows = {"experiments": "experiment_id != 0", "runs": "1", "trace_info": "1", "registered_models": "1"}
        queries = (f"SELECT 1 FROM {table} WHERE {rows[table]} LIMIT 1" for table in rows.keys() & tables)
        return any(connection.execute(query).fetchone() for query in queries)


def _create(database: Path) -> None:
    """Under another name until it is whole, since MLflow cannot go on with a schema that is half made."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    partial = database.with_name(f".{DATABASE}.partial")
    for leftover in (*database.parent.glob(f"{partial.name}*"), database.with_name(f"{DATABASE}-journal")):
        leftover.unlink(missing_ok=True)
    try:
        SqlAlchemyStore(_sqlite_uri(partial), (database.parent.resolve() / ARTIFACTS).as_uri())
    finally:
        SqlAlchemyStore._get_or_create_engine(_sqlite_uri(partial)).dispose()
    partial.replace(database)


def _rehome(database: Path) -> None:
    """Points every address under an earlier home's artifacts at this folder's."""
    home = (database.parent.resolve() / ARTIFACTS).as_uri()
    earlier_home = re.compile(rf"^file:.*/{ARTIFACTS}(?=/|$)")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.create_function("rehomed", 1, lambda uri: uri and earlier_home.sub(lambda _: home, uri))
        for table, column, rows in _ADDRESSES:
            moved = f"{rows} AND {column} != rehomed({column})"
            connection.execute(f"UPDATE {table} SET {column} = rehomed({column}) WHERE {moved}")


def _sqlite_uri(database: Path) -> str:
    # SQLAlchemy reads ? as the start of options, and unescapes the path.
    return f"sqlite:///{str(database).replace('%', '%25').replace('?', '%3F')}"
