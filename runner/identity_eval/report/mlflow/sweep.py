"""Builds the MLflow runs of a sweep: a parent with its cells and report, and a run for each row of its table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from identity_eval.compare.runs import StoredRun
from identity_eval.compare.table import Row
from identity_eval.compare.variants import ROW_FACTORS
from identity_eval.core.schema import digest
from identity_eval.report.export import FOR_A_PAPER, REPORT, cell_names, result_hash
from identity_eval.report.html import plots
from identity_eval.report.markdown import as_text, markdown_table, sweep_blocks
from identity_eval.report.mlflow.names import main_name, setting_params
from identity_eval.report.mlflow.view import Series, View, fitted, run_key, short_id
from identity_eval.report.model import Report, worst_verdict
from identity_eval.report.table import ON_FIGURES, differences, figure_text, legend
from identity_eval.store.folder import sweeps_that_hold
from identity_eval.store.result import Result
from identity_eval.store.timing import Timing

# Hashes of what the cells showed when the sweep was logged.
SCORES_TAG = "identity_eval.scores"
_GATES_TAG = "identity_eval.gates"
# On a row's run, the key of its sweep.
SWEEP_TAG = "identity_eval.sweep"


@dataclass(frozen=True)
class OtherSweep:
    """A sweep that an earlier command logged, as its cells are now."""

    key: str
    tags: dict[str, Any]
    folder: Path

    @property
    def advice(self) -> str:
        return (
            "Its cells were scored or gated again, so its report is out of date. "
            f"To renew it, run `identity-eval compare` on the folder {as_text(self.folder.name)}."
        )

    @property
    def description(self) -> str:
        """What its run should say if its tags have changed."""
        return fitted([_worst(self.tags["verdict"]), self.advice])


def other_sweeps(runs: Sequence[StoredRun], own: Path | None, output_dir: Path) -> Iterator[OtherSweep]:
    """Yield each sweep but `own` that has one of these runs as a cell. Nothing is read until it is asked for."""
    for folder, cells in sweeps_that_hold((run.folder.path for run in runs), output_dir).items():
        if folder != own and all(cell.path.exists() for cell in cells):
            tags = _cell_tags([cell.result() for cell in cells])
            yield OtherSweep(run_key(folder, output_dir), tags, folder)


def sweep_views(report: Report, folder: Path) -> list[View]:
    """Return the sweep's parent run, and then a run for each row. A sweep of one row is that row's run."""
    sweep, comparison = report.sweep, report.comparison
    levels = _levels(sweep.runs)
    by = " x ".join(report.varying_in_a_lane)
    sentences = [f"- {one.sentence}" for contrast in comparison.contrasts for one in contrast.primary]
    cell_tags = _cell_tags(report.results)
    parent = View(
        key=run_key(folder, folder.parent),
        name=f"{', '.join(levels['lane'])}{f' by {by}' if by else ''} ({folder.name})",
        short_id=short_id(folder),
        description=_description(report, cell_tags["verdict"]),
        timing=Timing.of(run.folder for run in sweep.runs),
        status=_status(sweep.runs),
        params={"cells": len(sweep.runs)},
        tags={key: ", ".join(values) for key, values in levels.items() if values}
        | {f"trusted/{name}": False for run in sweep.runs for name, m in run.metrics.items() if not m.trusted}
        | cell_tags
        | {
            "kind": "sweep",
            "folder": folder.name,
            "against_baseline": comparison.release.verdict if comparison.release else None,
            "comparison": "\n".join([*sentences, *comparison.notes]),
        },
        metrics={},
        files=[folder / name for name in (REPORT, "comparison.json", "scores.csv", *FOR_A_PAPER)],
        tables=lambda: {"differences.json": differences(comparison)} if comparison.contrasts else {},
    )
    first, *others = (_row_view(report, row, parent, folder) for row in report.table.rows)
    if others:
        # Lanes with unlike profiles are in rows of their own, and the parent then shows them together.
        holders = Counter(name for row in report.table.rows for name in row.figures)
        alone = (
            replace(row, figures={n: f for n, f in row.figures.items() if holders[n] == 1})
            for row in report.table.rows
        )
        metrics = {name: points for row in alone for name, points in _row_metrics(report, row).items()}
        return [replace(parent, metrics=metrics), first, *others]
    tags = {**parent.tags, **first.tags}
    del tags[SWEEP_TAG]
    return [replace(parent, params=first.params, tags=tags, metrics=first.metrics)]


def _row_view(report: Report, row: Row, parent: View, folder: Path) -> View:
    """Return the run of one row. Its params are the factors, and the settings that all its cells share."""
    table, settings = report.table, [setting_params(run) for run in row.runs]
    shared = {
        key: value for key, value in settings[0].items() if all(one.get(key) == value for one in settings)
    }
    factors = {key: ", ".join(values) for key, values in _levels(row.runs).items() if values}
    del factors["seed"]
    levels = {key: level for key, level in row.levels.items() if level != "-"}
    verdict = worst_verdict(run.result for run in row.runs)
    figures = [[name, figure_text(row.figures.get(name))] for name, *_ in table.main_columns]
    return View(
        key=digest(parent.key, sorted(cell_names(row.runs, folder.parent))),
        name=" ".join(level if key in ROW_FACTORS else f"{key}={level}" for key, level in levels.items()),
        short_id=parent.short_id,
        description=fitted(
            [
                _worst(verdict),
                markdown_table(["metric", "estimate"], figures),
                as_text(" ".join([ON_FIGURES, *legend(table), f"The cells are under {parent.name}."])),
            ]
        ),
        timing=Timing.of(run.folder for run in row.runs),
        status=_status(row.runs),
        params=shared | factors | levels | {"seeds": row.seeds, "cells": len(row.runs)},
        tags={"kind": "row", "sweep": folder.name, SWEEP_TAG: parent.key, "verdict": verdict}
        | {
            f"caveat/{name}": ", ".join(one.word for one in figure.caveats)
            for name, figure in row.figures.items()
            if figure.caveats
        },
        metrics=_row_metrics(report, row),
        files=[],
        tables=dict,
    )


def _row_metrics(report: Report, row: Row) -> Series:
    """Return the row's figures under the names of table.csv. One that must not be used is left out."""
    series: Series = {}
    main = set(report.table.main_columns)
    for column in report.table.columns:
        name, figure = column.name, row.figures.get(column.name)
        if figure is None or figure.withheld_as or figure.estimate.value is None:
            continue
        estimate, variant = figure.estimate, row.variants[column.lane]
        own = {name: {0: figure.estimate.value}}
        is_sealed = any(run.result.sealed for run in variant.runs)
        has_curve = not is_sealed and (column in main or not report.sweep.about[column.metric].part_of)
        if has_curve and (points := plots.points(variant, column.metric)):
            own[f"{name}/by_turn"] = {point.step: point.mean for point in points}
        beside = {
            "low": estimate.low,
            "high": estimate.high,
            "n": estimate.n,
            "unscored": figure.unscored or None,
        }
        series |= own | {f"{key}/{name}": {0: value} for key, value in beside.items() if value is not None}
        if column in main:
            series |= {main_name(key, trusted=True): values for key, values in own.items()}
    return series


def _status(runs: Sequence[StoredRun]) -> str:
    return "complete" if all(run.complete for run in runs) else "failed"


def _description(report: Report, verdict: str | None) -> str:
    """Return the sweep's verdicts and what its comparison found."""
    blocks = sweep_blocks(report, most_quoted=0)
    # A regression matters more than the cells' own gates, so it stays first.
    ordered = [*blocks, _worst(verdict)] if report.comparison.release else [_worst(verdict), *blocks]
    return fitted([*ordered, "The whole comparison is report.html, under Artifacts."])


def _worst(verdict: str | None) -> str:
    return f"The worst verdict of its cells is **{verdict}**." if verdict else ""


def _levels(runs: Sequence[StoredRun]) -> dict[str, list[str]]:
    """Return the values that each factor takes. For a swept setting, such as `arm.repeat_every`, None is one."""
    factors = [run.result.factors for run in runs]
    return {
        key: list(
            dict.fromkeys(str(own.get(key)) for own in factors if own.get(key) is not None or "." in key)
        )
        for key in dict.fromkeys(key for own in factors for key in own)
    }


def _cell_tags(results: Sequence[Result | None]) -> dict[str, Any]:
    """Return the tags that follow from the cells' results. None stands for a cell that has no result."""
    complete = [result for result in results if result and result.status == "complete"]
    scores = [{name: (m.value, m.trusted) for name, m in result.metrics.items()} for result in complete]
    return {
        "verdict": worst_verdict(results),
        SCORES_TAG: digest(list(map(digest, scores))),
        _GATES_TAG: digest(list(map(result_hash, complete))),
    }
