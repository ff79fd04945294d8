"""Builds the MLflow parent run of a sweep, which holds the metrics of all its cells and their comparison."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.runs import StoredRun
from identity_eval.core.schema import digest
from identity_eval.report.export import REPORT, result_hash
from identity_eval.report.html import plots
from identity_eval.report.markdown import as_text, sweep_blocks
from identity_eval.report.mlflow.names import main_name, untrusted_mark
from identity_eval.report.mlflow.view import Series, View, fitted, run_key, short_id
from identity_eval.report.model import Report
from identity_eval.store.folder import sweeps_that_hold
from identity_eval.store.result import Result
from identity_eval.store.timing import Timing

# Hashes of what the cells showed when the sweep was logged.
SCORES_TAG = "identity_eval.scores"
_GATES_TAG = "identity_eval.gates"

# The most variants whose metrics the parent repeats. Each has its child run in any case.
_MAX_VARIANTS = 50
_COLUMNS = ("metric", "primary", "outcome", "difference", "low", "high", "p", "p_holm", "sentence")


@dataclass(frozen=True)
class OtherSweep:
    """A sweep that an earlier command logged, as its cells are now."""

    key: str
    tags: dict[str, Any]
    # What its run should say if those tags have changed.
    description: str
    report: Path


def other_sweeps(runs: Sequence[StoredRun], own: Path | None, output_dir: Path) -> Iterator[OtherSweep]:
    """Yield each sweep but `own` that has one of these runs as a cell. Nothing is read until it is asked for."""
    for folder, cells in sweeps_that_hold((run.folder.path for run in runs), output_dir).items():
        if folder != own and all(cell.path.exists() for cell in cells):
            tags = _cell_tags([cell.result() for cell in cells])
            description = _outdated_description(folder.name, tags["verdict"])
            yield OtherSweep(run_key(folder, output_dir), tags, description, folder / REPORT)


def sweep_view(report: Report, folder: Path) -> View:
    """Return what the sweep's parent run should show."""
    sweep, comparison = report.sweep, report.comparison
    levels = _levels(sweep)
    by = " x ".join(key for key, values in levels.items() if len(values) > 1 and key != "lane")
    sentences = [f"- {one.sentence}" for contrast in comparison.contrasts for one in contrast.primary]
    cell_tags = _cell_tags(report.results)
    return View(
        key=run_key(folder, folder.parent),
        name=f"{', '.join(levels['lane'])}{f' by {by}' if by else ''} ({folder.name})",
        short_id=short_id(folder),
        description=_description(report, cell_tags["verdict"]),
        timing=Timing.of(run.folder for run in sweep.runs),
        status="complete" if all(run.complete for run in sweep.runs) else "failed",
        params={"cells": len(sweep.runs)},
        tags={key: ", ".join(values) for key, values in levels.items() if values}
        | {f"trusted/{name}": False for run in sweep.runs for name, m in run.metrics.items() if not m.trusted}
        | cell_tags
        | {
            "folder": folder.name,
            "against_baseline": comparison.release.verdict if comparison.release else None,
            "comparison": "\n".join([*sentences, *comparison.notes]),
        },
        metrics=_parent_metrics(report),
        files=[folder / name for name in (REPORT, "comparison.json", "scores.csv")],
        tables=lambda: {"differences.json": _differences(sweep)} if comparison.contrasts else {},
    )


def _description(report: Report, verdict: str | None) -> str:
    """Return the sweep's verdicts and what its comparison found."""
    blocks = sweep_blocks(report, most_quoted=0)
    # A regression matters more than the cells' own gates, so it stays first.
    ordered = [*blocks, _worst(verdict)] if report.comparison.release else [_worst(verdict), *blocks]
    return fitted([*ordered, "The whole comparison is report.html, under Artifacts."])


def _outdated_description(folder: str, verdict: str | None) -> str:
    """Return the description of a sweep whose cells have changed since it was compared."""
    advice = (
        "Its cells were scored or gated again, so its report is out of date. "
        f"To renew it, run `identity-eval compare` on the folder {as_text(folder)}."
    )
    return fitted([_worst(verdict), advice])


def _worst(verdict: str | None) -> str:
    return f"The worst verdict of its cells is **{verdict}**." if verdict else ""


def _levels(sweep: Sweep) -> dict[str, list[str]]:
    """Return the values that each factor takes. For a swept setting, such as `arm.repeat_every`, None is one."""
    factors = [run.result.factors for run in sweep.runs]
    return {
        key: list(
            dict.fromkeys(str(own.get(key)) for own in factors if own.get(key) is not None or "." in key)
        )
        for key in factors[0]
    }


def _cell_tags(results: Sequence[Result | None]) -> dict[str, Any]:
    """Return the tags that follow from the cells' results. None stands for a cell that has no result."""
    complete = [result for result in results if result and result.status == "complete"]
    verdicts = {
        result.verdict if result and result.status == "complete" else "inconclusive" for result in results
    }
    scores = [{name: (m.value, m.trusted) for name, m in result.metrics.items()} for result in complete]
    return {
        "verdict": next((one for one in ("fail", "inconclusive", "pass") if one in verdicts), None),
        SCORES_TAG: digest(list(map(digest, scores))),
        _GATES_TAG: digest(list(map(result_hash, complete))),
    }


def _differences(sweep: Sweep) -> dict[str, list[Any]]:
    """Return a table with one row for each finding, as a list of values for each column."""
    rows = [(contrast, finding) for contrast in sweep.comparison.contrasts for finding in contrast.findings]
    columns = {column: [getattr(finding, column) for _, finding in rows] for column in _COLUMNS}
    values = {side: [getattr(finding, side).value for _, finding in rows] for side in ("reference", "other")}
    return {"comparison": [contrast.title for contrast, _ in rows], **columns, **values}


def _parent_metrics(report: Report) -> Series:
    """Return the parent's metrics. If several variants have a metric, each adds its label to the name."""
    sweep = report.sweep
    holders = Counter(name for estimates in sweep.estimates.values() for name in estimates)
    series: Series = {}
    for variant in sweep.variants[:_MAX_VARIANTS]:
        main = report.main_metrics(variant.first)
        is_sealed = any(run.result.sealed for run in variant.runs)
        for name, estimate in sweep.estimates[variant].items():
            label = "" if holders[name] == 1 else f"/{_name_part(sweep.name(variant))}"
            trusted = all(run.metrics[name].trusted for run in variant.runs if name in run.metrics)
            own = _point(f"{name}{label}", estimate.value)
            has_curve = not is_sealed and (name in main or not sweep.about[name].part_of)
            if has_curve and (points := plots.points(variant, name)):
                own[f"{name}/by_turn{label}"] = {point.step: point.mean for point in points}
            series |= own | _point(untrusted_mark(f"{name}{label}"), None if trusted else 1)
            if name in main:
                # The label comes first here, since the UI shortens long titles.
                series |= {
                    main_name(f"{label[1:]} {key.removesuffix(label)}".strip(), trusted): values
                    for key, values in own.items()
                }
    for contrast in sweep.comparison.contrasts[:_MAX_VARIANTS]:
        for finding in contrast.primary:
            name = f"{finding.metric}/{_name_part(contrast.title)}"
            series |= _point(f"difference/{name}", finding.difference) | _point(
                f"p_holm/{name}", finding.p_holm
            )
    return series


def _point(name: str, value: float | None) -> Series:
    return {} if value is None else {name: {0: value}}


def _name_part(label: str) -> str:
    """Return the label with only the characters that one part of an MLflow name may hold."""
    return label.replace("=", ":").replace("/", "_").translate(str.maketrans("", "", ',()[]"'))
