"""A sweep as MLflow's parent run: a report card of all its cells' metrics, and the comparison."""

from collections import Counter
from pathlib import Path

from identity_eval.comparing.comparison import Sweep
from identity_eval.reporting.export import REPORT
from identity_eval.reporting.tracking import View, run_key

# The most variants whose metrics the parent repeats. Each has its child run in any case.
_MOST_VARIANTS = 50


def sweep_view(sweep: Sweep, folder: Path) -> View:
    factors = [run.result.factors for run in sweep.runs]
    levels = {
        key: list(dict.fromkeys(str(f[key]) for f in factors if f.get(key) is not None)) for key in factors[0]
    }
    swept = [key for key, values in levels.items() if len(values) > 1]
    verdicts = {run.result.verdict for run in sweep.runs}
    complete = all(run.complete for run in sweep.runs)
    release = sweep.comparison.release
    findings = [(contrast, f) for contrast in sweep.comparison.contrasts for f in contrast.findings]
    sentences = [f"- {finding.sentence}" for _, finding in findings if finding.primary]
    columns = ("metric", "primary", "outcome", "difference", "low", "high", "p", "p_holm", "sentence")
    table = {"comparison": [contrast.title for contrast, _ in findings]} | {
        column: [getattr(finding, column) for _, finding in findings] for column in columns
    }
    return View(
        key=run_key(folder, folder.parent),
        name=f"{folder.name} {' x '.join(swept)}".strip(),
        status="complete" if complete else "failed",
        params={"cells": len(sweep.runs)},
        tags={key: ", ".join(values) for key, values in levels.items() if values}
        | {
            "folder": folder.name,
            "verdict": next((v for v in ("fail", "inconclusive", "pass") if v in verdicts), None)
            if complete
            else "inconclusive",
            "against_baseline": release.verdict if release else None,
            "comparison": "\n".join(sentences),
        },
        metrics={name: {0: value} for name, value in _figures(sweep).items() if value is not None},
        files=[folder / name for name in (REPORT, "comparison.json", "scores.csv")],
        tables={"differences.json": table} if findings else {},
    )


def _figures(sweep: Sweep) -> dict[str, float | None]:
    """A metric that one variant has keeps its name. One that several have is followed by each one's label."""
    holders = Counter(name for estimates in sweep.estimates.values() for name in estimates)
    figures = {
        name if holders[name] == 1 else f"{name}/{_part(sweep.name(variant))}": estimate.value
        for variant in sweep.variants[:_MOST_VARIANTS]
        for name, estimate in sweep.estimates[variant].items()
    }
    for contrast in sweep.comparison.contrasts[:_MOST_VARIANTS]:
        for finding in (finding for finding in contrast.findings if finding.primary):
            name = f"{finding.metric}/{_part(contrast.title)}"
            figures |= {f"difference/{name}": finding.difference, f"p_holm/{name}": finding.p_holm}
    return figures


def _part(label: str) -> str:
    return label.replace("=", ":").replace("/", "_").replace(",", "")
