"""Opens the MLflow store. An output folder's own store is also created, repaired and moved here."""

import hashlib
import logging
import math
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from filelock import FileLock

from identity_eval.core.errors import CellError
from identity_eval.core.paths import model_cache
from identity_eval.models.hosted import OFFLINE_ENVIRONMENT
from identity_eval.report.terminal import say

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"
_LOCK = ".mlflow.lock"
_DATABASE_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")
_POOL_VARIABLE = "MLFLOW_SQLALCHEMYSTORE_POOLCLASS"

# With these, MLflow contacts only its store, and gives up soon on one that is down. Its server imports litellm.
QUIET_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    **OFFLINE_ENVIRONMENT,
}
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# Where MLflow keeps the absolute address of artifacts: table, column and rows. No MLflow call changes these.
_ADDRESSES = (
    ("experiments", "artifact_location", "1"),
    ("runs", "artifact_uri", "1"),
    ("trace_tags", "value", "key = 'mlflow.artifactLocation'"),
)


def store_uri(output_dir: Path) -> str:
    """Return `MLFLOW_TRACKING_URI` if it is set, and otherwise the URI of the folder's own store."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(output_dir / DATABASE)


def has_own_store(output_dir: Path) -> bool:
    """Return whether runs are logged to the store inside this output folder."""
    return store_uri(output_dir) == _sqlite_uri(output_dir / DATABASE)


def artifacts_uri(output_dir: Path) -> str | None:
    """Return where a new experiment keeps artifacts: beside a SQLite store, or None to let MLflow choose."""
    from sqlalchemy.engine import make_url

    uri = store_uri(output_dir)
    if not uri.startswith("sqlite:"):
        return None
    home = output_dir if has_own_store(output_dir) else Path(make_url(uri).database or "").parent
    return (home.resolve() / ARTIFACTS).as_uri()


@contextmanager
def opened(output_dir: Path) -> Iterator[Any]:
    """Yield an `MlflowClient` for the store, while holding the output folder's lock."""
    os.environ.update(_DEFAULTS | dict(os.environ) | QUIET_ENVIRONMENT)
    from mlflow import MlflowClient
    from mlflow.tracing.client import TracingClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with FileLock(output_dir / _LOCK):
        if has_own_store(output_dir):
            _create_or_repair(output_dir / DATABASE)
        _back_up_before_upgrade(store_uri(output_dir))
        client = MlflowClient(store_uri(output_dir))
        if has_own_store(output_dir):
            # MLflow keeps its connections, which may be to a file that has since been moved away.
            TracingClient(client.tracking_uri).store.engine.dispose()
        yield client


def tags_of_runs(output_dir: Path, experiment: str, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return these tags of each active run, by run id. Any store but the folder's own gives none.

    This reads the database directly, because importing MLflow takes seconds.
    """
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
        _update_artifact_paths(database)
        with closing(sqlite3.connect(database)) as connection:
            for run_id, name, value in connection.execute(query, (experiment, *names)).fetchall():
                runs.setdefault(run_id, {})[name] = value
    return runs


def write_metrics(output_dir: Path, run_id: str, series: Mapping[str, Mapping[int, float]]) -> None:
    """Set a run's metrics in the folder's own store. A lost value becomes NaN. The caller holds the lock.

    MLflow's own calls are many times slower, and keep each earlier value, which a chart then draws too.
    """
    now = int(time.time() * 1000)
    with closing(sqlite3.connect(output_dir / DATABASE, timeout=20)) as connection, connection:
        logged = connection.execute("SELECT key, step FROM metrics WHERE run_uuid = ?", [run_id])
        wanted = {(key, step): value for key, points in series.items() for step, value in points.items()}
        points = dict.fromkeys(logged, math.nan) | wanted
        rows = [
            (run_id, key, step, now, 0 if math.isnan(value) else value, math.isnan(value))
            for (key, step), value in sorted(points.items())
        ]
        connection.execute("DELETE FROM metrics WHERE run_uuid = ?", [run_id])
        # The second table keeps one row for each key, which is then its last step.
        for table in ("metrics", "latest_metrics"):
            columns = "run_uuid, key, step, timestamp, value, is_nan"
            connection.executemany(f"REPLACE INTO {table} ({columns}) VALUES (?, ?, ?, ?, ?, ?)", rows)


def drop_params(output_dir: Path, run_id: str, keys: Iterable[str]) -> bool:
    """Delete these params, and say whether that was possible. It is only in the folder's own store."""
    if not has_own_store(output_dir):
        return False
    with closing(sqlite3.connect(output_dir / DATABASE)) as connection, connection:
        connection.executemany(
            "DELETE FROM params WHERE run_uuid = ? AND key = ?", [(run_id, key) for key in keys]
        )
    return True


def _create_or_repair(database: Path) -> None:
    """Make the store usable: replace one that is missing, unfinished or damaged, and update its paths."""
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
    _update_artifact_paths(database)


def _was_used(database: Path) -> bool:
    """Return whether the store holds any data. One whose creation was interrupted holds none."""
    with closing(sqlite3.connect(database)) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        rows = {"experiments": "experiment_id != 0", "runs": "1", "trace_info": "1", "registered_models": "1"}
        queries = (f"SELECT 1 FROM {table} WHERE {rows[table]} LIMIT 1" for table in rows.keys() & tables)
        return any(connection.execute(query).fetchone() for query in queries)


def _create(database: Path) -> None:
    """Create a store under a temporary name and then rename it, since MLflow cannot finish a partial one.

    MLflow takes seconds to make one, so the user's cache keeps an empty store to copy.
    """
    from mlflow import __version__
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    partial, empty = database.with_name(f".{DATABASE}.partial"), model_cache() / f"mlflow-{__version__}.db"
    for leftover in (*database.parent.glob(f"{partial.name}*"), database.with_name(f"{DATABASE}-journal")):
        leftover.unlink(missing_ok=True)
    try:
        shutil.copyfile(empty, partial)
    except OSError:
        with _without_connection_pool():
            SqlAlchemyStore(_sqlite_uri(partial), f"file:///{ARTIFACTS}")
        with suppress(OSError):
            empty.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(partial, empty.with_suffix(f".{os.getpid()}")).replace(empty)
    partial.replace(database)


@contextmanager
def _without_connection_pool() -> Iterator[None]:
    """Make a store that is created here close each connection after use, so that its file can be renamed."""
    before = os.environ.get(_POOL_VARIABLE)
    os.environ[_POOL_VARIABLE] = "NullPool"
    try:
        yield
    finally:
        if before is None:
            del os.environ[_POOL_VARIABLE]
        else:
            os.environ[_POOL_VARIABLE] = before


def _back_up_before_upgrade(uri: str) -> None:
    """Copy a database that an older MLflow made. Opening it upgrades it, and that cannot be undone."""
    from sqlalchemy.engine import make_url

    if not uri.startswith(_DATABASE_SCHEMES):
        return
    url = make_url(uri)
    database = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
    if (database and not database.is_file()) or not _needs_upgrade(uri):
        return
    if database is None:
        raise CellError(
            "an older MLflow made this database, and could not use it after an upgrade: back it up, "
            "and then run `mlflow db upgrade URI`"
        )
    copy = _copy_database(database)
    say(f"This MLflow upgrades the store. A copy for older versions is kept as {copy}.", error=True)


def _needs_upgrade(uri: str) -> bool:
    """Return whether the installed MLflow has migrations that this database has not had."""
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory
    from sqlalchemy import NullPool, create_engine

    with create_engine(uri, poolclass=NullPool).connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
    migrations = ScriptDirectory(str(files("mlflow.store.db_migrations")))
    return any(one.revision == revision and not one.is_head for one in migrations.walk_revisions())


def _copy_database(database: Path) -> Path:
    """Copy a SQLite file to a name that holds its hash, so that no different copy is ever replaced."""
    partial = database.with_name(f".{database.name}.copy-{os.getpid()}")
    try:
        with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(partial)) as target:
            shutil.copymode(database, partial)
            source.backup(target)
        with partial.open("rb") as file:
            content_hash = hashlib.file_digest(file, "sha256").hexdigest()[:8]
        return partial.replace(database.with_name(f"{database.name}.before-upgrade-{content_hash}"))
    finally:
        partial.unlink(missing_ok=True)


def _update_artifact_paths(database: Path) -> None:
    """Point the store's artifact paths at its present folder, in case it was moved or copied."""
    home = (database.parent.resolve() / ARTIFACTS).as_uri()
    earlier_home = re.compile(rf"^file:.*/{ARTIFACTS}(?=/|$)")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.create_function(
            "new_location", 1, lambda uri: uri and earlier_home.sub(lambda _: home, uri)
        )
        for table, column, rows in _ADDRESSES:
            moved = f"{rows} AND {column} != new_location({column})"
            connection.execute(f"UPDATE {table} SET {column} = new_location({column}) WHERE {moved}")


def _sqlite_uri(database: Path) -> str:
    # SQLAlchemy reads ? as the start of options, and unescapes the path.
    return f"sqlite:///{str(database).replace('%', '%25').replace('?', '%3F')}"
