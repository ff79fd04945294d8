"""Logs run folders to MLflow, and updates the runs that are already there."""

import hashlib
import json
import math
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from identity_eval.core.schema import digest
from identity_eval.core.text.secrets import hide_credentials
from identity_eval.report.mlflow.names import untrusted_mark
from identity_eval.report.mlflow.store import (
    artifacts_uri,
    drop_params,
    has_own_store,
    opened,
    tags_of_runs,
    write_metrics,
)
from identity_eval.report.mlflow.sweep import SCORES_TAG, SWEEP_TAG, OtherSweep
from identity_eval.report.mlflow.traces import Traces
from identity_eval.report.mlflow.view import KEY_TAG, Series, Tables, View, description_tags

_STATE_TAG = "identity_eval.state"
_REPORT = "report.html"
_OUT_OF_DATE = "out of date"
_PARENT_TAG = "mlflow.parentRunId"
_END_STATES = {"complete": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
# Without this, the UI opens an experiment on its traces, and hides its runs.
_SHOWN_AS_RUNS = {"mlflow.experimentKind": "custom_model_development"}
_MAX_VALUE_LENGTH = 6000
_MOST_ROWS = 10_000


class Tracker:
    """Logs runs to one experiment of an open store."""

    def __init__(self, client: Any, experiment_id: str, output_dir: Path) -> None:
        self._client = client
        self._output_dir = output_dir
        self.experiment_id = experiment_id

    def log(self, cells: Sequence[View], sweep: Sequence[View] = (), regroup: bool = False) -> None:
        """Create or update a run for each cell, and for a sweep's parent and rows.

        With a sweep, the cells' new runs become children of its run. With `regroup`, the others do too.
        """
        found = [self._find(view.key) for view in cells]
        parent_id = self._log_sweep(*sweep, rescored=any(map(_is_rescored, found, cells))) if sweep else None
        for view, run in zip(cells, found, strict=True):
            self._log_run(view, run, parent_id if regroup or not run else None)

    def follow_cells(self, sweep: OtherSweep) -> None:
        """Give a sweep's run the verdict that its cells have now, and withdraw what is no longer true."""
        from mlflow.entities import RunTag

        if not (run := self._find(sweep.key)):
            return
        tags = {key: _text(value) for key, value in sweep.tags.items()}
        changed = {key for key, value in tags.items() if run.data.tags.get(key, value) != value}
        if not changed:
            return
        if SCORES_TAG in changed:
            tags["comparison"] = _OUT_OF_DATE
        if run.data.tags.get("against_baseline", _text(None)) != _text(None):
            tags["against_baseline"] = _OUT_OF_DATE
        self._log_files(run, [sweep.folder / _REPORT], {})
        rows = [(row, {"verdict": _OUT_OF_DATE}, sweep.advice) for row in self._rows(sweep.key)]
        for one, own, description in (*rows, (run, tags, sweep.description)):
            # With no state, the next command on that sweep logs it in full.
            own |= {_STATE_TAG: ""} | description_tags(description, one.data.tags)
            if SCORES_TAG in changed:
                self._set_metrics(one, {})
            self._client.log_batch(one.info.run_id, tags=[RunTag(key, value) for key, value in own.items()])

    def _log_sweep(self, parent: View, *rows: View, rescored: bool) -> str:
        logged = {run.data.tags[KEY_TAG]: run for run in self._rows(parent.key)}
        for row in rows:
            self._log_run(row, logged.pop(row.key, None), None)
        # Scoring again can put the cells in other rows.
        for run in logged.values():
            self._client.delete_run(run.info.run_id)
        found = self._find(parent.key)
        # Earlier releases logged figures such as `hedge_rate/arm:avf` here. Those stay while they are true.
        metrics = found.data.metrics.items() if found and rows and not rescored else ()
        has_labels = any(
            re.match(r"(?!0 main/).*/\S+:", name) and not math.isnan(value) for name, value in metrics
        )
        return self._log_run(parent, found, None, keeps_metrics=has_labels)

    def _rows(self, sweep_key: str) -> Any:
        query = f"tags.`{SWEEP_TAG}` = '{sweep_key}'"
        return self._client.search_runs([self.experiment_id], query, max_results=_MOST_ROWS)

    def _find(self, key: str) -> Any:
        found = self._client.search_runs([self.experiment_id], f"tags.`{KEY_TAG}` = '{key}'", max_results=1)
        return next(iter(found), None)

    def _run_name(self, view: View) -> str:
        """Return the view's name, after its short id if another run has that name."""
        # A search cannot hold these characters.
        name = re.sub(r'["\\\s]+', " ", _text(view.name))[:240].strip()
        same = self._client.search_runs(
            [self.experiment_id], f'attributes.run_name = "{name}"', max_results=2
        )
        is_taken = any(run.data.tags.get(KEY_TAG) != view.key for run in same)
        return f"{view.short_id} {name}" if is_taken else name

    def _log_run(self, view: View, found: Any, parent_id: str | None, keeps_metrics: bool = False) -> str:
        client, started_at, tags = self._client, view.timing.started_at, {KEY_TAG: view.key}
        params = {_name(key): _text(value) for key, value in view.params.items()}
        stale = [key for key in params if found and found.data.params.get(key, params[key]) != params[key]]
        # MLflow cannot change a param, as a new rubric needs. Outside our own store, a new run takes over.
        if stale and not drop_params(self._output_dir, found.info.run_id, stale):
            tags = {
                key: text
                for key, text in found.data.tags.items()
                if key not in (_STATE_TAG, "mlflow.runName")
            }
            client.delete_run(found.info.run_id)
            found = None
        run = found or client.create_run(
            self.experiment_id,
            start_time=int(started_at * 1000) if started_at else None,
            tags=tags | ({_PARENT_TAG: parent_id} if parent_id else {}),
            run_name=self._run_name(view),
        )
        run_id: str = run.info.run_id
        if parent_id and run.data.tags.get(_PARENT_TAG) != parent_id:
            client.set_tag(run_id, _PARENT_TAG, parent_id)
            client.update_run(run_id, name=self._run_name(view))
        state = _state_hash(view)
        if run.data.tags.get(_STATE_TAG) != state:
            missing = {
                key: text for key, text in params.items() if key in stale or key not in run.data.params
            }
            self._update_run(run, view, missing, is_new=not found, keeps_metrics=keeps_metrics)
            # Last, so that a run cut short is filled in next time.
            client.set_tag(run_id, _STATE_TAG, state)
        return run_id

    def _update_run(
        self, run: Any, view: View, params: dict[str, str], is_new: bool, keeps_metrics: bool
    ) -> None:
        from mlflow.entities import Param, RunTag
        from mlflow.tracing.client import TracingClient

        client, run_id, tables = self._client, run.info.run_id, view.tables()
        tags = {_name(key): _text(value) for key, value in view.tags.items()}
        tags |= description_tags(_text(view.description), run.data.tags)
        # This is how the UI knows a table. MLflow's own log_table would add to the rows that are there.
        tags["mlflow.loggedArtifacts"] = json.dumps([{"path": name, "type": "table"} for name in tables])
        for gone in run.data.tags.keys() - tags.keys():
            if gone.startswith(("gate/", "trusted/", "caveat/")):
                client.delete_tag(run_id, gone)
        client.log_batch(
            run_id,
            params=[Param(key, value) for key, value in params.items()],
            tags=[RunTag(key, value) for key, value in tags.items()],
        )
        if not keeps_metrics:
            self._set_metrics(run, view.metrics)
        self._log_files(run, view.files, tables)
        start_ms, lasted_ms = run.info.start_time, int(view.timing.seconds * 1000)
        # Without a duration, a run keeps the end that MLflow already has.
        end_ms = start_ms + lasted_ms if lasted_ms else run.info.end_time or start_ms
        client.set_terminated(run_id, _END_STATES[view.status], end_ms)
        if view.traced and not (is_new and view.most_traces == 0):
            tracing = TracingClient(client.tracking_uri)
            Traces(tracing, self.experiment_id, run_id, run.info.start_time, view, view.traced).update()

    def _log_files(self, run: Any, files: Sequence[Path], tables: Tables) -> None:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        # The client's own methods remember where a run's artifacts were, also after its folder was copied.
        artifacts = get_artifact_repository(run.info.artifact_uri, tracking_uri=self._client.tracking_uri)
        with tempfile.TemporaryDirectory(prefix="identity-eval-") as scratch:
            for path in filter(Path.exists, files):
                artifacts.log_artifact(str(_without_keys(path, Path(scratch))))
            for name, columns in tables.items():
                table = {"columns": list(columns), "data": list(zip(*columns.values(), strict=True))}
                Path(scratch, name).write_text(json.dumps(table), encoding="utf-8")
                artifacts.log_artifact(str(Path(scratch, name)))

    def _set_metrics(self, run: Any, wanted: Series) -> None:
        series = {_name(name): points for name, points in wanted.items()}
        if has_own_store(self._output_dir):
            write_metrics(self._output_dir, run.info.run_id, series)
        else:
            self._client.log_batch(run.info.run_id, metrics=list(self._changed_metrics(run, series)))

    def _changed_metrics(self, run: Any, series: Series) -> Iterator[Any]:
        """Yield the points that differ from those logged. A lost value becomes NaN, as MLflow cannot delete it."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        for name in series.keys() | run.data.metrics.keys():
            history = (
                self._client.get_metric_history(run.info.run_id, name) if name in run.data.metrics else []
            )
            logged = {point.step: point.value for point in sorted(history, key=lambda point: point.timestamp)}
            for step, value in (dict.fromkeys(logged, math.nan) | series.get(name, {})).items():
                if repr(logged.get(step)) != repr(float(value)):
                    yield Metric(name, float(value), now, step)


def track(
    output_dir: Path,
    experiment: str,
    cells: Sequence[View],
    sweep: Sequence[View],
    others: Iterable[OtherSweep],
    regroup: bool,
) -> None:
    """Log what the store does not have yet. If there is nothing, MLflow is not imported, which saves time."""
    runs = tags_of_runs(output_dir, experiment, (KEY_TAG, _STATE_TAG, _PARENT_TAG))
    run_ids = {tags.get(KEY_TAG): run_id for run_id, tags in runs.items()}

    def is_logged(view: View, parent: View | None) -> bool:
        tags = runs.get(run_ids.get(view.key, ""), {})
        in_place = parent is None or not regroup or tags.get(_PARENT_TAG) == run_ids.get(parent.key, "")
        return in_place and tags.get(_STATE_TAG) == _state_hash(view)

    outdated = [view for view in cells if not is_logged(view, sweep[0] if sweep else None)]
    if outdated or not all(is_logged(view, None) for view in sweep):
        with tracker(output_dir, experiment) as mlflow:
            # First, so that a command that is cut short here still finds its cells out of date next time.
            for other in others:
                mlflow.follow_cells(other)
            mlflow.log(outdated, sweep, regroup)


@contextmanager
def tracker(output_dir: Path, experiment: str) -> Iterator[Tracker]:
    """Open the store and yield a `Tracker` for the experiment, which is created if needed."""
    with opened(output_dir) as client:
        known = client.get_experiment_by_name(experiment)
        if known and known.lifecycle_stage != "active":
            # A deleted experiment keeps its name, and only a live one can be given another.
            client.restore_experiment(known.experiment_id)
            client.rename_experiment(known.experiment_id, f"{experiment} (deleted, {known.experiment_id})")
            client.delete_experiment(known.experiment_id)
            known = None
        if not known:
            client.create_experiment(experiment, artifacts_uri(output_dir), _SHOWN_AS_RUNS)
            known = client.get_experiment_by_name(experiment)
        yield Tracker(client, known.experiment_id, output_dir)


def cause_of(error: Exception) -> str:
    """Return the error's message on one line, without any password that a URI in it holds."""
    return re.sub(r"://[^/@\s]*@", "://", " ".join(str(error).split()))[:300]


def _is_rescored(run: Any, view: View) -> bool:
    """Say whether a score that the run shows has changed, or the trust in it."""
    logged = run.data.metrics if run else {}
    now = {_name(name): points.get(0) for name, points in view.metrics.items()}
    scores = (own for name in logged if f"n/{name}" in logged for own in (name, untrusted_mark(name)))
    return any(logged.get(name) != now.get(name) for name in scores)


def _state_hash(view: View) -> str:
    """Return a hash of everything that the run shows.

    The report counts only by name. It is made from the other files, and also says what one command reused.
    """
    files = filter(Path.exists, (*view.files, *view.sources))
    hashes = [
        path.name if path.name == _REPORT else hashlib.sha256(path.read_bytes()).hexdigest() for path in files
    ]
    shown = (view.status, view.timing, view.description, view.params, view.tags, view.metrics)
    return digest(*shown, view.most_traces, hashes)


def _without_keys(path: Path, scratch: Path) -> Path:
    """Return the file, or a copy with its API keys hidden. An earlier release's config may hold one."""
    text = path.read_text(encoding="utf-8", errors="replace")
    if (hidden := hide_credentials(text)) == text:
        return path
    (scratch / path.name).write_text(hidden, encoding="utf-8")
    return scratch / path.name


def _name(name: str) -> str:
    """Replace the characters that MLflow refuses in a name, since one bad name fails a whole batch."""
    parts = (re.sub(r"[^\w.\- :]|^\.+", "_", part) or "_" for part in name.split("/"))
    return "/".join(parts)[:250]


def _text(value: Any) -> str:
    return hide_credentials(value if isinstance(value, str) else json.dumps(value))[:_MAX_VALUE_LENGTH]
