"""Builds the MLflow parent run of a sweep, which holds the metrics of all its cells and their comparison."""

from collections import Counter
from pathlib import Path
from typing import Any

from identity_eval.comparing.comparison import Sweep
from identity_eval.reporting.export import REPORT
from identity_eval.reporting.mlflow_view import View, run_key
from identity_eval.results.timing import Timing

# The most variants whose metrics the parent repeats. Each has its child run in any case.
_MAX_VARIANTS = 50
_COLUMNS = ("metric", "primary", "outcome", "difference", "low", "high", "p", "p_holm", "sentence")


def sweep_view(sweep: Sweep, folder: Path) -> View:
    """Return what the sweep's parent run should show."""
    levels = _levels(sweep)
    by = " x ".join(key for key, values in levels.items() if len(values) > 1 and key != "lane")
    comparison = sweep.comparison
    sentences = [f"- {one.sentence}" for contrast in comparison.contrasts for one in contrast.primary]
    return View(
        key=run_key(folder, folder.parent),
        name=f"{', '.join(levels['lane'])}{f' by {by}' if by else ''} ({folder.name})",
        timing=Timing.of(run.folder for run in sweep.runs),
        status="complete" if all(run.complete for run in sweep.runs) else "failed",
        params={"cells": len(sweep.runs)},
        tags={key: ", ".join(values) for key, values in levels.items() if values}
        | {f"trusted/{name}": False for run in sweep.runs for name, m in run.metrics.items() if not m.trusted}
        | {
            "folder": folder.name,
            "verdict": _worst_verdict(sweep),
            "against_baseline": comparison.release.verdict if comparison.release else None,
            "comparison": "\n".join([*sentences, *comparison.notes]),
        },
        metrics={name: {0: value} for name, value in _parent_metrics(sweep).items() if value is not None},
        files=[folder / name for name in (REPORT, "comparison.json", "scores.csv")],
        tables=lambda: {"differences.json": _differences(sweep)} if comparison.contrasts else {},
    )


def _levels(sweep: Sweep) -> dict[str, list[str]]:
    """Return the values that each factor takes."""
    factors = [run.result.factors for run in sweep.runs]
    return {
        key: list(dict.fromkeys(str(own[key]) for own in factors if own.get(key) is not None))
        for key in factors[0]
    }


def _worst_verdict(sweep: Sweep) -> str | None:
    if not all(run.complete for run in sweep.runs):
        return "inconclusive"
    verdicts = {run.result.verdict for run in sweep.runs}
    return next((verdict for verdict in ("fail", "inconclusive", "pass") if verdict in verdicts), None)


def _differences(sweep: Sweep) -> dict[str, list[Any]]:
    """Return a table with one row for each finding, as a list of values for each column."""
    rows = [(contrast, finding) for contrast in sweep.comparison.contrasts for finding in contrast.findings]
    columns = {column: [getattr(finding, column) for _, finding in rows] for column in _COLUMNS}
    return {"comparison": [contrast.title for contrast, _ in rows], **columns}


def _parent_metrics(sweep: Sweep) -> dict[str, float | None]:
    """Return the parent's metrics. If several variants have a metric, each adds its label to the name."""
    holders = Counter(name for estimates in sweep.estimates.values() for name in estimates)
    figures = {
        name if holders[name] == 1 else f"{name}/{_name_part(sweep.name(variant))}": estimate.value
        for variant in sweep.variants[:_MAX_VARIANTS]
        for name, estimate in sweep.estimates[variant].items()
    }
    for contrast in sweep.comparison.contrasts[:_MAX_VARIANTS]:
        for finding in contrast.primary:
            name = f"{finding.metric}/{_name_part(contrast.title)}"
            figures |= {f"difference/{name}": finding.difference, f"p_holm/{name}": finding.p_holm}
    return figures


def _name_part(label: str) -> str:
    """Return the label with only the characters that one part of an MLflow name may hold."""
    return label.replace("=", ":").replace("/", "_").translate(str.maketrans("", "", ',()[]"'))
