"""What an MLflow run should show, worked out from run folders with no call to MLflow."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from identity_eval.comparing.runs import StoredRun
from identity_eval.core.schema import digest
from identity_eval.reporting.headline import gate_word
from identity_eval.results.folder import RunFolder
from identity_eval.results.result import Result
from identity_eval.results.timing import Timing

KEY_TAG = "identity_eval.key"

_MOST_TABLE_ROWS = 20_000
# Their values speak for themselves in a run's name.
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
    # Tables and traces are made only if the run is out of date, so the files behind them stand in for them.
    tables: Callable[[], Tables]
    sources: Sequence[Path] = ()
    traced: StoredRun | None = None
    # None is all of them.
    most_traces: int | None = 0


def run_key(folder: Path, output_dir: Path) -> str:
    """A store's own folders go by name, so that it can be moved with them. Others need their whole path."""
    own = folder.parent.resolve() == output_dir.resolve() and not os.environ.get("MLFLOW_TRACKING_URI")
    return digest(folder.name, "" if own else str(folder.parent.resolve()))


def cell_view(run: StoredRun, output_dir: Path, varying: Sequence[str], most_traces: int | None) -> View:
    """`varying` names the factors that tell it from the other cells of its sweep."""
    folder, result, factors = run.folder, run.result, run.result.factors
    # Params cannot change, and these do when a run is scored again.
    changing = {key: value for key, value in factors.items() if key.split(".")[0] in ("judge", "rubric")}
    tags = changing | {"verdict": result.verdict, "status": result.status, "folder": folder.path.name}
    tags |= {"sealed": result.sealed, "openings": result.openings, "unverified": result.unverified}
    tags |= {f"gate/{name}": f"{gate_word(g)} ({g.op} {g.threshold:g})" for name, g in result.gates.items()}
    tags |= {f"trusted/{name}": False for name, metric in result.metrics.items() if not metric.trusted}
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
    """What varies comes first, since the UI cuts a name short."""
    seed_and_swept = list(factors)[list(factors).index("seed") :]
    first = sorted(varying, key=lambda key: key == "seed")
    keys = [key for key in dict.fromkeys([*first, *_NAMED_FACTORS, *seed_and_swept]) if key in factors]
    words = (factors[key] if key in _NAMED_FACTORS else f"{key}={factors[key]}" for key in keys)
    return " ".join(map(str, filter(None, words)))


def metric_series(result: Result) -> Series:
    values: dict[str, float | None] = {}
    for name, metric in result.metrics.items():
        values |= {name: metric.value, f"low/{name}": metric.low, f"high/{name}": metric.high}
        if metric.applicable and metric.kind != "usage":
            values |= {f"n/{name}": metric.n, f"unscored/{name}": metric.unscored or None}
    values |= {f"exam/{mark.examples}": mark.auc for mark in result.exam}
    values |= {f"gate/{name}": gate.passed for name, gate in result.gates.items()}
    return {name: {0: float(value)} for name, value in values.items() if value is not None}


def _transcript_table(folder: RunFolder) -> Tables:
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
