"""Renders a sweep's table: for people, as CSV and as LaTeX."""

import re
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

from identity_eval.compare.comparison import Comparison
from identity_eval.compare.table import Caveat, Figure, Row, Table
from identity_eval.core.text.formatting import interval, number
from identity_eval.report import terminal
from identity_eval.report.model import worst_verdict
from identity_eval.report.spreadsheet import to_csv

ON_FIGURES = "Each figure is over all seeds, with its 95% interval where it has one."
_MOST_ROWS_PRINTED = 40
# The width that is assumed where the output is no terminal.
_WIDE = (240, 24)
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*-`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_OF_A_FINDING = ("metric", "primary", "outcome", "difference", "low", "high", "effect_size", "effect_measure")


def levels(table: Table, row: Row) -> list[str]:
    return [row.levels.get(key, "-") for key in table.keys]


def marks(figure: Figure) -> str:
    return "".join(caveat.mark for caveat in figure.caveats)


def bounds(figure: Figure) -> str:
    """Return the figure's interval, or "" if it has none."""
    return "" if figure.estimate.low is None else interval(figure.estimate.low, figure.estimate.high)


def shown_value(figure: Figure | None) -> str:
    """Return the value. One that must not be used is in brackets, and its mark says why."""
    if figure is None:
        return "n/a"
    value = number(figure.estimate.value)
    if figure.estimate.value is None and figure.caveats:
        return figure.caveats[0].word
    return f"({value}, withheld)" if figure.withheld_as else value


def figure_text(figure: Figure | None, with_interval: bool = True) -> str:
    parts = [bounds(figure) if with_interval else "", marks(figure)] if figure else []
    return " ".join(filter(None, [shown_value(figure), *parts]))


def legend(table: Table) -> list[str]:
    """Return a sentence for each mark in the main columns, and then the table's notes."""
    figures = (row.figures.get(column.name) for row in table.rows for column in table.main_columns)
    caveats: dict[Caveat, None] = {one: None for figure in filter(None, figures) for one in figure.caveats}
    return [*(f"{one.mark}, {one.word}: {one.meaning}." for one in caveats), *table.notes]


def text_rows(table: Table, with_intervals: bool = True) -> list[list[str]]:
    """Return the header and then each row of the main columns."""
    names = [column.name for column in table.main_columns]
    return [
        [*table.keys, *names],
        *(
            [*levels(table, row), *(figure_text(row.figures.get(name), with_intervals) for name in names)]
            for row in table.rows
        ),
    ]


def terminal_lines(table: Table) -> Iterator[str]:
    """Yield the table. If it is too wide, it loses its intervals, and then goes on in further blocks."""
    width, keys = shutil.get_terminal_size(_WIDE).columns, len(table.keys)
    header, *rows = text_rows(table)[: _MOST_ROWS_PRINTED + 1]
    if _width(header, rows) > min(width, terminal.WIDTH):
        header, *rows = text_rows(table, with_intervals=False)[: _MOST_ROWS_PRINTED + 1]
        header[keys:] = [re.sub(r"([/_])", "\\1\n", name) for name in header[keys:]]

    def part(columns: Sequence[int]) -> tuple[list[str], list[list[str]]]:
        top, *rest = ([*row[:keys], *(row[at] for at in columns)] for row in (header, *rows))
        return top, rest

    blocks: list[list[int]] = [[]]
    for at in range(keys, len(header)):
        if blocks[-1] and _width(*part([*blocks[-1], at])) > width:
            blocks.append([])
        blocks[-1].append(at)
    for top, rest in map(part, blocks):
        yield f"\n{terminal.table(rest, top)}"
    if len(table.rows) > len(rows):
        yield f"The report and table.csv have all {len(table.rows):,} rows."
    yield from map(terminal.bullet, legend(table))


def table_csv(table: Table) -> str:
    """Return every metric of every row. A figure that must not be used stands only in its `caveat/` column."""
    lanes = list(dict.fromkeys(run.lane for run in table.sweep.runs))
    records = [
        {key: row.levels.get(key) for key in table.keys}
        | {"seeds": row.seeds, "cells": len(row.runs)}
        | {"unfinished": sum(not run.complete for run in row.runs)}
        | {
            f"verdict/{lane}": worst_verdict(run.result for run in row.runs if run.lane == lane)
            for lane in lanes
        }
        | {key: value for column in table.columns for key, value in _fields(column.name, row).items()}
        for row in table.rows
    ]
    header = [
        key
        for key in records[0]
        if not key.startswith(("caveat/", "unscored/")) or any(record[key] for record in records)
    ]
    return to_csv([header, *([record[key] for key in header] for record in records)])


def table_tex(table: Table) -> str:
    """Return the main columns as a LaTeX table."""
    names = [column.name for column in table.main_columns]
    lines = [
        " & ".join(
            [*map(_latex, levels(table, row)), *(_latex_figure(row.figures.get(name)) for name in names)]
        )
        for row in table.rows
    ]
    return "\n".join(
        [
            "% Made by identity-eval. It needs the packages booktabs and graphicx.",
            r"\providecommand{\estimate}[2]{\shortstack{#1\\{\scriptsize #2}}}",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{_latex(' '.join([ON_FIGURES, *legend(table)]))}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(table.keys)}{'c' * len(names)}}}",
            r"\toprule",
            " & ".join(map(_latex, [*table.keys, *names])) + r" \\",
            r"\midrule",
            *(rf"{line} \\" for line in lines),
            r"\bottomrule",
            r"\end{tabular}}",
            "\\end{table*}\n",
        ]
    )


def differences(comparison: Comparison) -> dict[str, list[Any]]:
    """Return a table with one row for each finding, as a list of values for each column."""
    rows = [(contrast, finding) for contrast in comparison.contrasts for finding in contrast.findings]
    names = (*_OF_A_FINDING, "p", "p_holm", "test", "sentence")
    columns = {name: [getattr(finding, name) for _, finding in rows] for name in names}
    values = {side: [getattr(finding, side).value for _, finding in rows] for side in ("reference", "other")}
    return {"comparison": [contrast.title for contrast, _ in rows], **columns, **values}


def differences_csv(comparison: Comparison) -> str:
    columns = differences(comparison)
    return to_csv([columns, *zip(*columns.values(), strict=True)])


def _width(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    return max(map(len, terminal.table(rows, header).splitlines()))


def _fields(name: str, row: Row) -> dict[str, object]:
    keys = [f"{prefix}{name}" for prefix in ("", "low/", "high/", "n/", "unscored/", "caveat/")]
    if (figure := row.figures.get(name)) is None:
        return dict.fromkeys(keys)
    estimate, caveat = figure.estimate, ", ".join(one.word for one in figure.caveats)
    numbers = [estimate.value, estimate.low, estimate.high]
    if figure.withheld_as and estimate.value is not None:
        numbers, caveat = [None] * 3, f"{caveat}: {number(estimate.value)} {bounds(figure)}".strip()
    return dict(zip(keys, [*numbers, estimate.n, figure.unscored, caveat or None], strict=True))


def _latex(text: str) -> str:
    return terminal.harmless(" ".join(text.split())).translate(str.maketrans(_LATEX))


def _latex_figure(figure: Figure | None) -> str:
    value, span = (
        re.sub(r"(?<!e)-(?=\d)", "$-$", text)
        for text in (shown_value(figure), bounds(figure) if figure else "")
    )
    if figure and figure.caveats:
        value += rf"\textsuperscript{{{marks(figure)}}}"
    return rf"\estimate{{{value}}}{{{span}}}" if span else value
