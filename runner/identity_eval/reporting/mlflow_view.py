"""Works out from a run folder what its MLflow run should show. Nothing here calls MLflow."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from identity_eval.comparing.runs import StoredRun
from identity_eval.core.schema import digest
from identity_eval.reporting.headline import gate_word
from identity_eval.reporting.markdown import rules_markdown
from identity_eval.results.folder import RunFolder
from identity_eval.results.result import Result
from identity_eval.results.timing import Timing

KEY_TAG = "identity_eval.key"

# MLflow shows this tag, as Markdown, as the description of the run.
_DESCRIPTION_TAG = "mlflow.note.content"
_LONGEST_DESCRIPTION = 5_000
_MAX_TABLE_ROWS = 20_000
# A run's name shows these factors by value alone, without `key=`.
_NAMED_FACTORS = ("lane", "model", "arm", "axis")

Series = dict[str, dict[int, float]]
# By file name, and then by column.
Tables = dict[str, dict[str, list[Any]]]


@dataclass(frozen=True)
class View:
    """What one MLflow run should show. `key` finds the run again, so that it is never made twice."""

    key: str
    name: str
    status: str
    timing: Timing
    params: Mapping[str, Any]
    tags: Mapping[str, Any]
    # Each metric's values by step.
    metrics: Series
    files: Sequence[Path]
    # Tables and traces are slow to make, so a hash of `sources` decides whether they are out of date.
    tables: Callable[[], Tables]
    sources: Sequence[Path] = ()
    traced: StoredRun | None = None
    # None means no limit.
    most_traces: int | None = 0


def run_key(folder: Path, output_dir: Path) -> str:
    """Return the key that finds a folder's MLflow run.

    Beside its own store, a folder is known by name, so that both can be moved. Any other is known by its full
    path.
    """
    own = folder.parent.resolve() == output_dir.resolve() and not os.environ.get("MLFLOW_TRACKING_URI")
    return digest(folder.name, "" if own else str(folder.parent.resolve()))


def cell_view(run: StoredRun, output_dir: Path, varying: Sequence[str], most_traces: int | None) -> View:
    """Return what a cell's run should show. `varying` names the factors that differ within its sweep."""
    folder, result, factors = run.folder, run.result, run.result.factors
    # Params cannot change, and these do when a run is scored again.
    changing = {key: value for key, value in factors.items() if key.split(".")[0] in ("judge", "rubric")}
    tags = changing | {"verdict": result.verdict, "status": result.status, "folder": folder.path.name}
    tags |= {"sealed": result.sealed, "openings": result.openings, "unverified": result.unverified}
    tags |= {f"gate/{name}": f"{gate_word(g)} ({g.op} {g.threshold:g})" for name, g in result.gates.items()}
    tags |= {f"trusted/{name}": False for name, metric in result.metrics.items() if not metric.trusted}
    if result.rules:
        tags[_DESCRIPTION_TAG] = rules_markdown(result, _LONGEST_DESCRIPTION)
    metrics = metric_series(result)
    if result.status == "complete" and not result.sealed:
        for name, metric in run.metrics.items():
            if curve := metric.curve:
                metrics[f"{name}/by_turn"] = curve
    return View(
        key=run_key(folder.path, output_dir),
        name=_cell_name(factors, varying),
        timing=Timing.of([folder]),
        status=result.status,
        params={key: value for key, value in factors.items() if key not in changing},
        tags=tags,
        metrics=metrics,
        files=[folder.path / name for name in ("config.yaml", "result.json", "report.html")],
        tables=dict if result.sealed else lambda: _transcript_table(folder),
        sources=[folder.path / name for name in ("transcript.jsonl", "scores.json", "judge.scores.json")],
        traced=None if result.sealed else run,
        most_traces=most_traces,
    )


def _cell_name(factors: Mapping[str, Any], varying: Sequence[str]) -> str:
    """Return the run's name. The factors that vary come first, since the UI shortens long names."""
    seed_and_swept = list(factors)[list(factors).index("seed") :]
    first = sorted(varying, key=lambda key: key == "seed")
    keys = [key for key in dict.fromkeys([*first, *_NAMED_FACTORS, *seed_and_swept]) if key in factors]
    words = (factors[key] if key in _NAMED_FACTORS else f"{key}={factors[key]}" for key in keys)
    return " ".join(map(str, filter(None, words)))


def metric_series(result: Result) -> Series:
    """Return the result's estimates, intervals, counts and gates as MLflow metrics."""
    values: dict[str, float | None] = {}
    for name, metric in result.metrics.items():
        values |= {name: metric.value, f"low/{name}": metric.low, f"high/{name}": metric.high}
        if metric.applicable and metric.kind != "usage":
            values |= {f"n/{name}": metric.n, f"unscored/{name}": metric.unscored or None}
    values |= {f"exam/{exam.examples}": exam.auc for exam in result.exam}
    values |= {f"gate/{name}": gate.passed for name, gate in result.gates.items()}
    return {name: {0: float(value)} for name, value in values.items() if value is not None}


def _transcript_table(folder: RunFolder) -> Tables:
    exchanges = folder.exchanges(_MAX_TABLE_ROWS)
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
