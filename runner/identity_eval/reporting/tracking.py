"""The one module that calls MLflow. MLflow is a view of the run folders, and is brought up to date with them."""

import hashlib
import json
import logging
import math
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from identity_eval.core.schema import digest
from identity_eval.reporting.headline import gate_word
from identity_eval.results.folder import RunFolder
from identity_eval.results.result import Result

# With these, MLflow contacts only its store, and gives up soon on one that is down.
QUIET_ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}

_KEY_TAG = "identity_eval.key"
_STATE_TAG = "identity_eval.state"
_PARENT_TAG = "mlflow.parentRunId"
_END_STATES = {"complete": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
# Without this, the UI opens an experiment on its traces, of which there are none.
_SHOWN_AS_RUNS = {"mlflow.experimentKind": "custom_model_development"}
_MAX_VALUE_LENGTH = 6000
_MOST_TABLE_ROWS = 20_000

Series = dict[str, dict[int, float]]


@dataclass(frozen=True)
class View:
    """What one MLflow run should show. `key` finds the run again, so that it is never made twice."""

    key: str
    name: str
    status: str
    params: Mapping[str, Any]
    tags: Mapping[str, Any]
    # Each metric's values by step.
    metrics: Series
    files: Sequence[Path]
    tables: Mapping[str, dict[str, list[Any]]] = field(default_factory=dict)


def store_uri(output_dir: Path) -> str:
    # SQLAlchemy reads ? as the start of options, and unescapes the path.
    path = str(output_dir / "mlflow.db").replace("%", "%25").replace("?", "%3F")
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{path}"


class Tracker:
    def __init__(self, client: Any, experiment_id: str) -> None:
        self._client = client
        self.experiment_id = experiment_id

    def show(self, view: View, parent_id: str | None = None) -> str:
        """Creates or updates the run, and returns its id."""
        from mlflow.entities import Param, RunTag

        client = self._client
        found = client.search_runs([self.experiment_id], f"tags.`{_KEY_TAG}` = '{view.key}'", max_results=1)
        run = (
            found[0]
            if found
            else client.create_run(self.experiment_id, tags={_KEY_TAG: view.key}, run_name=view.name)
        )
        run_id: str = run.info.run_id
        if parent_id and run.data.tags.get(_PARENT_TAG) != parent_id:
            client.set_tag(run_id, _PARENT_TAG, parent_id)
        files = [path for path in view.files if path.exists()]
        state = digest(
            view.status,
            view.params,
            view.tags,
            view.metrics,
            view.tables,
            [hashlib.sha256(path.read_bytes()).hexdigest() for path in files],
        )
        if run.data.tags.get(_STATE_TAG) == state:
            return run_id
        params = {_name(key): _text(value) for key, value in view.params.items()}
        tags = {_name(key): _text(value) for key, value in view.tags.items()}
        for gone in run.data.tags.keys() - tags.keys():
            if gone.startswith(("gate/", "trusted/")):
                client.delete_tag(run_id, gone)
        client.log_batch(
            run_id,
            metrics=list(self._changed_metrics(run, view.metrics)),
            params=[Param(key, value) for key, value in params.items() if key not in run.data.params],
            tags=[RunTag(key, value) for key, value in tags.items()],
        )
        for path in files:
            client.log_artifact(run_id, str(path))
        for name, columns in view.tables.items():
            # log_table appends to a table that is there, so empty it first.
            if found:
                client.log_dict(run_id, {"columns": list(columns), "data": []}, name)
            client.log_table(run_id, columns, name)
        client.set_terminated(run_id, _END_STATES[view.status])
        # Last, so that a run cut short is filled in next time.
        client.set_tag(run_id, _STATE_TAG, state)
        return run_id

    def _changed_metrics(self, run: Any, wanted: Series) -> Iterator[Any]:
        """MLflow cannot delete a metric, so one that no longer has a value becomes NaN."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        series = {_name(name): points for name, points in wanted.items()}
        for name in series.keys() | run.data.metrics.keys():
            history = (
                self._client.get_metric_history(run.info.run_id, name) if name in run.data.metrics else []
            )
            logged = {point.step: point.value for point in sorted(history, key=lambda point: point.timestamp)}
            for step, value in (dict.fromkeys(logged, math.nan) | series.get(name, {})).items():
                if repr(logged.get(step)) != repr(float(value)):
                    yield Metric(name, float(value), now, step)


@contextmanager
def tracker(output_dir: Path, experiment: str) -> Iterator[Tracker]:
    os.environ.update(_PATIENCE | dict(os.environ) | QUIET_ENVIRONMENT)
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    uri = store_uri(output_dir)
    # Processes that first use a store at the same time corrupt its schema.
    with FileLock(output_dir / ".mlflow.lock"):
        client = MlflowClient(uri)
        if known := client.get_experiment_by_name(experiment):
            yield Tracker(client, known.experiment_id)
        else:
            artifacts = (output_dir / "mlflow-artifacts").as_uri() if uri.startswith("sqlite:") else None
            yield Tracker(client, client.create_experiment(experiment, artifacts, tags=_SHOWN_AS_RUNS))


def cause_of(error: Exception) -> str:
    """One line, without the password that a store's URI may hold."""
    return re.sub(r"://[^/@\s]*@", "://", " ".join(str(error).split()))[:300]


def run_key(folder: Path, output_dir: Path) -> str:
    """A store's own folders go by name, so that it can be moved with them. Others need their whole path."""
    own = folder.parent.resolve() == output_dir.resolve() and not os.environ.get("MLFLOW_TRACKING_URI")
    return digest(folder.name, "" if own else str(folder.parent.resolve()))


def cell_view(folder: RunFolder, result: Result, output_dir: Path) -> View:
    factors = result.factors
    # Params cannot change, and these do when a run is scored again.
    changing = {key: value for key, value in factors.items() if key.split(".")[0] in ("judge", "rubric")}
    tags = changing | {"verdict": result.verdict, "status": result.status, "folder": folder.path.name}
    tags |= {"sealed": result.sealed, "openings": result.openings, "unverified": result.unverified}
    tags |= {f"gate/{name}": f"{gate_word(g)} ({g.op} {g.threshold:g})" for name, g in result.gates.items()}
    tags |= {f"trusted/{name}": False for name, metric in result.metrics.items() if not metric.trusted}
    metrics = metric_series(result)
    if result.status == "complete" and not result.sealed:
        for name, metric in folder.metrics().items():
            if curve := metric.curve:
                metrics[f"{name}/by_turn"] = curve
    shown = [str(factors[key]) for key in ("lane", "model", "arm", "axis") if factors[key]]
    extras = [f"{key}={value}" for key, value in list(factors.items())[list(factors).index("seed") :]]
    return View(
        key=run_key(folder.path, output_dir),
        name=" ".join([*shown, *extras]),
        status=result.status,
        params={key: value for key, value in factors.items() if key not in changing},
        tags=tags,
        metrics=metrics,
        files=[folder.path / name for name in ("config.yaml", "result.json", "report.html")],
        tables={} if result.sealed else _transcript_table(folder),
    )


def metric_series(result: Result) -> Series:
    values: dict[str, float | None] = {}
    for name, metric in result.metrics.items():
        values |= {name: metric.value, f"low/{name}": metric.low, f"high/{name}": metric.high}
        if metric.applicable and metric.kind != "usage":
            values |= {f"n/{name}": metric.n, f"unscored/{name}": metric.unscored or None}
    values |= {f"exam/{mark.examples}": mark.auc for mark in result.exam}
    values |= {f"gate/{name}": gate.passed for name, gate in result.gates.items()}
    return {name: {0: float(value)} for name, value in values.items() if value is not None}


def _transcript_table(folder: RunFolder) -> dict[str, dict[str, list[Any]]]:
    exchanges = folder.exchanges(_MOST_TABLE_ROWS)
    columns: dict[str, list[Any]] = {
        "id": [exchange.id for exchange in exchanges],
        "condition": [exchange.condition for exchange in exchanges],
        "kind": [exchange.kind for exchange in exchanges],
        "prompt": [exchange.prompt for exchange in exchanges],
        "reply": [exchange.text for exchange in exchanges],
        "tools": [", ".join(use.name for use in exchange.tools) for exchange in exchanges],
        "unscored": [exchange.why_unscored or "" for exchange in exchanges],
    }
    return {"transcript.json": columns} if exchanges else {}


def _name(name: str) -> str:
    """One name that MLflow refuses would fail the whole batch."""
    parts = (re.sub(r"[^\w.\- :]|^\.+", "_", part) or "_" for part in name.split("/"))
    return "/".join(parts)[:250]


def _text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value))[:_MAX_VALUE_LENGTH]
