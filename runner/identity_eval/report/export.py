"""Writes the output files of a cell or a sweep: the report, CSV, JUnit, Markdown and the comparison."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.findings import Rules
from identity_eval.compare.runs import StoredRun
from identity_eval.core.files import write_json, write_text
from identity_eval.core.schema import digest
from identity_eval.report.html.page import figure_files, render
from identity_eval.report.junit import junit_xml
from identity_eval.report.markdown import summary_markdown
from identity_eval.report.methods import methods_markdown
from identity_eval.report.model import Report
from identity_eval.report.spreadsheet import to_csv
from identity_eval.report.table import differences_csv, table_csv, table_tex
from identity_eval.store.folder import find_runs, sweeps_that_hold
from identity_eval.store.result import FORMAT, Result

T = TypeVar("T")

REPORT = "report.html"
# What a sweep's folder holds for a paper, beside its figures.
FOR_A_PAPER: dict[str, Callable[[Report], str]] = {
    "table.csv": lambda report: table_csv(report.table),
    "table.tex": lambda report: table_tex(report.table),
    "differences.csv": lambda report: differences_csv(report.comparison),
    "methods.md": methods_markdown,
}
_FIGURES = "figures"

# A hash of a folder's reports and of everything that they were made from.
_STAMP = ".report.stamp"
_RUN_FILES = (
    "config.yaml",
    "inputs.json",
    "transcript.jsonl",
    "scores.json",
    "judge.scores.json",
    "collection.json",
    "timing.json",
)
# In a sweep's folder: a hash of each result that its reports show.
_SHOWN = ".results.stamp"
# In a sweep's folder: the names of its figures.
_DRAWN = ".figures.stamp"
_OUT_OF_DATE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Out of date: identity-eval</title>
<h1>This report is out of date</h1>
<p>Its runs have changed, so it has no verdict. To renew it, run the command that made it again.
For a sweep, you can also run <code>identity-eval compare</code> on its folder, with the same baseline if it had one.
"""
_AGGREGATE = ("low", "high", "n", "unscored")


def sweep_folder(runs: Sequence[StoredRun], output_dir: Path) -> Path:
    """Return the folder for a sweep of these runs. The same runs always give the same folder."""
    return sweep_folder_named(cell_names(runs, output_dir), output_dir)


def sweep_folder_named(names: Sequence[str], output_dir: Path) -> Path:
    return output_dir / f"sweep_{digest(sorted(names))[:10]}"


def in_sweep_order(by_folder: Mapping[Path, T], output_dir: Path) -> list[T]:
    """Return the values in the order of their runs' sweep, if these runs were compared before.

    Folders are listed by name, which could swap the sides of a comparison.
    """
    by_path = {path.resolve(): value for path, value in by_folder.items()}
    earlier = sweep_folder_named(
        [os.path.relpath(path, output_dir.resolve()) for path in by_path], output_dir
    )
    if not (earlier / "sweep.json").exists():
        return list(by_path.values())
    return [by_path[folder.path.resolve()] for folder in find_runs(earlier)]


def write_sweep(report: Report, output_dir: Path) -> Path:
    """Write the sweep's comparison and reports, and return their folder."""
    sweep = report.sweep
    folder = sweep_folder(sweep.runs, output_dir)
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "sweep.json", {"format": FORMAT, "cells": cell_names(sweep.runs, output_dir)})
    write_json(folder / "comparison.json", sweep.comparison)
    _write_report(report, folder, output_dir, is_sweep=True)
    write_text(folder / _SHOWN, "\n".join(result_hash(run.result) for run in sweep.runs))
    return folder


def write_cell(run: StoredRun, rules: Rules) -> Path:
    """Write the reports of a cell that ran alone into its run folder, and return that folder."""
    return _write_report(Report(Sweep([run], rules)), run.folder.path, run.folder.path.parent)


def withdraw_reports(folder: Path) -> None:
    """Remove the files that give a folder's verdict. The page stays, and says only that it is out of date."""
    for name in (
        "junit.xml",
        "summary.md",
        "comparison.json",
        "scores.csv",
        _SHOWN,
        *FOR_A_PAPER,
        *_figures(folder),
    ):
        with suppress(OSError):
            (folder / name).unlink()
    with suppress(OSError):
        if (folder / REPORT).exists():
            write_text(folder / REPORT, _OUT_OF_DATE)


def outdated_sweeps(runs: Sequence[StoredRun], output_dir: Path) -> Iterator[Path]:
    """Yield each sweep folder whose reports may show an earlier result of one of these runs."""
    hashes = {run.folder.path: result_hash(run.result) for run in runs}
    for folder, cells in sweeps_that_hold(hashes, output_dir).items():
        shown = (folder / _SHOWN).read_text("utf-8").split() if (folder / _SHOWN).exists() else []
        now = {hashes[path] for cell in cells if (path := cell.path.resolve()) in hashes}
        if not now.issubset(shown) and (folder / "comparison.json").exists():
            yield folder


def result_hash(result: Result) -> str:
    """Return a hash of a cell's verdict, gates and scores."""
    gates = {name: (gate.op, gate.threshold, gate.passed) for name, gate in result.gates.items()}
    scores = {name: (metric.value, metric.trusted) for name, metric in result.metrics.items()}
    return digest(result.factors, result.status, result.verdict, gates, scores)


def _write_report(report: Report, folder: Path, output_dir: Path, is_sweep: bool = False) -> Path:
    """Write the files, unless they and their sources are unchanged, which is much faster to check."""
    views: dict[str, Callable[[Report], str]] = {
        "scores.csv": lambda report: to_csv(_score_rows(report.sweep.runs, output_dir)),
        "junit.xml": junit_xml,
        "summary.md": summary_markdown,
        REPORT: render,
    } | (FOR_A_PAPER if is_sweep else {})
    sources = _hash_of_sources(report.sweep)
    with suppress(OSError, ValueError):
        if (folder / _STAMP).read_text(encoding="utf-8") == digest(
            sources, _hashes(folder, [*views, *_figures(folder)])
        ):
            return folder
    for name, view in views.items():
        write_text(folder / name, view(report))
    if is_sweep:
        for name in _figures(folder):
            (folder / name).unlink()
        figures = figure_files(report)
        (folder / _FIGURES).mkdir(exist_ok=True)
        for name, svg in figures.items():
            write_text(folder / _FIGURES / name, svg)
        write_text(folder / _DRAWN, "\n".join(figures))
    write_text(folder / _STAMP, digest(sources, _hashes(folder, [*views, *_figures(folder)])))
    return folder


def _figures(folder: Path) -> list[str]:
    """Return the figures that were written to the folder. A user's own files there are not among them."""
    drawn = (folder / _DRAWN).read_text("utf-8").split() if (folder / _DRAWN).exists() else []
    return sorted(
        f"{_FIGURES}/{path.name}" for path in folder.glob(f"{_FIGURES}/*.svg") if path.name in drawn
    )


def _hash_of_sources(sweep: Sweep) -> str:
    runs = [
        (run.folder.path, run.collected_at, run.result, _hashes(run.folder.path, _RUN_FILES))
        for run in (*sweep.runs, *(sweep.baseline or ()))
    ]
    return digest(runs, len(sweep.runs), repr(sweep.rules), sweep.comparison, _code_changed_at())


def _hashes(folder: Path, names: Iterable[str]) -> list[str | None]:
    paths = (folder / name for name in names)
    return [hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None for path in paths]


@cache
def _code_changed_at() -> int:
    """Return when the package's files last changed, since other code may give another report."""
    files = Path(__file__).parents[1].rglob("*.*")
    return max(
        path.stat().st_ctime_ns for path in files if path.suffix in (".py", ".html", ".css", ".js", ".svg")
    )


def cell_names(runs: Sequence[StoredRun], output_dir: Path) -> list[str]:
    """Return the path of each run folder, relative to the output folder."""
    home = output_dir.resolve()
    return [os.path.relpath(run.folder.path, home) for run in runs]


def _score_rows(runs: Sequence[StoredRun], output_dir: Path) -> Iterator[list[object]]:
    """Yield the rows of scores.csv: one for each metric and, unless the set is sealed, one for each item."""
    keys = list(dict.fromkeys(key for run in runs for key in run.result.factors))
    of_item = ("item", "group", "step", "value")
    yield ["cell", *keys, "status", "metric", *of_item, *_AGGREGATE, "reason", "trusted"]
    for name, run in zip(cell_names(runs, output_dir), runs, strict=True):
        cell = [name, *map(run.result.factors.get, keys), run.result.status]
        blank = [None] * len(_AGGREGATE)
        if not run.complete:
            yield [*cell, None, None, None, None, None, *blank, run.result.error, None]
        for metric, scores in run.metrics.items():
            aggregate = [getattr(scores, field) for field in _AGGREGATE]
            trusted = "true" if scores.trusted else "false"
            yield [*cell, metric, None, None, None, scores.value, *aggregate, scores.note, trusted]
            for item in () if run.result.sealed else scores.items:
                own = (item.id, item.group, item.step, item.value)
                yield [*cell, metric, *own, *blank, item.reason, trusted]
