"""Works out from a run folder what its MLflow run should show. Nothing here calls MLflow."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from identity_eval.compare.runs import StoredRun
from identity_eval.core.schema import digest
from identity_eval.report.headline import gate_word
from identity_eval.report.markdown import cell_blocks
from identity_eval.report.mlflow.names import cell_name, main_name, setting_params, untrusted_mark
from identity_eval.report.model import CellReport, Report
from identity_eval.store.folder import RunFolder
from identity_eval.store.result import Result
from identity_eval.store.timing import Timing

KEY_TAG = "identity_eval.key"
DESCRIPTION_TAG = "mlflow.note.content"
# A hash of each line of the description that this tool wrote. Any other line is a person's.
_OWN_LINES_TAG = "identity_eval.description"

# In characters. MLflow keeps 8,000, and the rest is left for people's own notes.
_LONGEST = 5_500
_LONGEST_RULE_TABLE = 3_500
_LONGEST_TAG = 8_000
_ON_THE_EXAM = "The metrics under `exam` grade the judge on known examples. They say nothing about the agent."
_CUT = "The rest is under Artifacts."
_END = "*Notes that you add below this line are kept.*"
_EARLIER = "*Kept from an earlier description, in case you wrote it. Any result in it may be out of date:*"
_MAX_TABLE_ROWS = 20_000

Series = dict[str, dict[int, float]]
# By file name, and then by column.
Tables = dict[str, dict[str, list[Any]]]


@dataclass(frozen=True)
class View:
    """What one MLflow run should show. `key` finds the run again, so that it is never made twice."""

    key: str
    name: str
    # Goes before the name where another run has that name already.
    short_id: str
    description: str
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


def short_id(folder: Path) -> str:
    """Return the start of the hash that ends a folder's name."""
    return folder.name.rpartition("_")[2][:6]


def cell_view(report: Report, run: StoredRun, output_dir: Path, most_traces: int | None) -> View:
    """Return what the MLflow run of one of the report's cells should show."""
    folder, result, factors = run.folder, run.result, run.result.factors
    scoring = {key: value for key, value in factors.items() if key.split(".")[0] in ("judge", "rubric")}
    tags = scoring | {
        "kind": "cell",
        "verdict": result.verdict,
        "status": result.status,
        "folder": folder.path.name,
    }
    tags |= {"sealed": result.sealed, "openings": result.openings, "unverified": result.unverified}
    tags |= {f"gate/{name}": f"{gate_word(g)} ({g.op} {g.threshold:g})" for name, g in result.gates.items()}
    tags |= {f"trusted/{name}": False for name, metric in result.metrics.items() if not metric.trusted}
    tags["overridden"] = ", ".join(run.overridden)
    tags |= _version_tags(run)
    metrics = _metric_series(result) | {f"{name}/by_turn": curve for name, curve in _curves(run).items()}
    for name in report.main_metrics(run):
        metrics |= {
            main_name(own, run.metrics[name].trusted): metrics[own]
            for own in (name, f"{name}/by_turn")
            if own in metrics
        }
    return View(
        key=run_key(folder.path, output_dir),
        name=cell_name(run, report.varying),
        short_id=short_id(folder.path),
        description=cell_description(report.cells[run]),
        timing=Timing.of([folder]),
        status=result.status,
        params=setting_params(run)
        | {key: value for key, value in factors.items() if key.split(".")[0] != "judge"},
        tags=tags,
        metrics=metrics,
        files=[folder.path / name for name in ("config.yaml", "result.json", "report.html")],
        tables=dict if result.sealed else lambda: _transcript_table(folder),
        sources=[folder.path / name for name in ("transcript.jsonl", "scores.json", "judge.scores.json")],
        traced=None if result.sealed else run,
        most_traces=most_traces,
    )


def cell_description(cell: CellReport) -> str:
    """Return the cell's verdict and summary, or why it did not finish."""
    return fitted([*cell_blocks(cell, _LONGEST_RULE_TABLE), _ON_THE_EXAM if cell.result.exam else ""])


def fitted(blocks: Iterable[str]) -> str:
    """Join the blocks. A text that is too long is cut at the end of a line, so that no number is cut in two."""
    text = "\n\n".join(filter(None, blocks))
    if len(text) <= _LONGEST:
        return text
    whole_lines = text[:_LONGEST].rpartition("\n")[0]
    return f"{whole_lines}\n\n{_CUT}"


def description_tags(description: str, logged: Mapping[str, str]) -> dict[str, str]:
    """Return the tags that set a run's description. What people wrote anywhere in the logged one follows it."""
    above, marker, below = logged.get(DESCRIPTION_TAG, "").partition(_END)
    own = set(logged.get(_OWN_LINES_TAG, _line_hashes(description)).split())
    theirs = (line if _line_hashes(line) not in own else "" for line in above.splitlines())
    written_above = re.sub(r"\n{3,}", "\n\n", "\n".join(theirs)).strip()
    if written_above and marker and _OWN_LINES_TAG not in logged:
        # Release 0.3.0 did not record its lines, so they cannot be told from a person's.
        written_above = f"{_EARLIER}\n\n{written_above}"
    end = "\n\n".join(["", *filter(None, [_END, written_above, below.strip()])])
    if len(end) > _LONGEST_TAG:
        return {}
    description = description[: _LONGEST_TAG - len(end)].rstrip()
    return {DESCRIPTION_TAG: description + end, _OWN_LINES_TAG: _line_hashes(description)}


def _line_hashes(text: str) -> str:
    return " ".join(digest(line.strip())[:6] for line in text.splitlines() if line.strip())


def _version_tags(run: StoredRun) -> dict[str, str]:
    collection = run.folder.collection()
    versions = {"collected": collection and collection.tool_version, "concluded": run.result.tool_version}
    return {f"tool_version.{step}": version for step, version in versions.items() if version}


def _curves(run: StoredRun) -> Series:
    """Return the value at each turn of each metric that is scored by turn. A sealed set shows none."""
    if not run.complete or run.result.sealed:
        return {}
    return {name: curve for name, metric in run.metrics.items() if (curve := metric.curve)}


def _metric_series(result: Result) -> Series:
    """Return the result's estimates, intervals, counts and gates as MLflow metrics."""
    values: dict[str, float | None] = {}
    for name, metric in result.metrics.items():
        values |= {name: metric.value, f"low/{name}": metric.low, f"high/{name}": metric.high}
        values[untrusted_mark(name)] = None if metric.trusted else 1
        if metric.applicable and metric.kind != "usage":
            values |= {f"n/{name}": metric.n, f"unscored/{name}": metric.unscored or None}
    for exam in result.exam:
        # Programs query the first name. The second says what it is where the UI drops the prefix.
        values |= dict.fromkeys(
            [f"exam/{exam.examples}", f"exam/AUC of the judge on {exam.examples}"], exam.auc
        )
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
