"""Cells as the terminal shows them: the finding first."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

from identity_eval.comparing.changes import Change
from identity_eval.core.exam_result import ExamResult
from identity_eval.core.gate import Evidence
from identity_eval.core.metric import Metrics
from identity_eval.reporting import headline
from identity_eval.reporting.headline import COLUMNS, STRADDLES, MetricRow
from identity_eval.reporting.terminal import WIDTH, table, wrapped
from identity_eval.results.result import Result
from identity_eval.text.figures import number
from identity_eval.text.wording import excerpt

# Leaves room, within 30, for the lines that say where the folder, the report and MLflow are.
MOST_LINES = 27
_QUOTE = "    > "
# What wrapping at spaces leaves empty of a line.
_RAGGED = 10


class _Need(IntEnum):
    """Where not all fits, the later are left out."""

    GATED = auto()
    FIRST_EVIDENCE = auto()
    FIRST_NOTES = auto()
    OTHER_ROWS = auto()
    OTHER_NOTES = auto()
    SECOND_EVIDENCE = auto()


@dataclass(frozen=True, eq=False)
class _Block:
    need: _Need
    lines: list[str]


def cell_text(result: Result, verbose: bool = False) -> str:
    *found, verdict = headline.lead_sentences(result)
    lead = [*wrapped(" ".join(found)), *wrapped(verdict)]
    return "\n".join([*lead, *(_everything(result) if verbose else _brief(result, MOST_LINES - len(lead)))])


def describe(factors: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in factors.items() if value is not None)


def varying_factors(results: Sequence[Result]) -> list[str]:
    keys = dict.fromkeys(key for result in results for key in result.factors)
    return [key for key in keys if len({str(result.factors.get(key)) for result in results}) > 1]


def status_table(names: Sequence[str], results: Sequence[Result]) -> str:
    varying = varying_factors(results)
    rows = []
    for name, result in zip(names, results, strict=True):
        levels = ["-" if (level := result.factors.get(key)) is None else str(level) for key in varying]
        rows.append([*levels, result.status, result.verdict or "-", name])
    return table(rows, [*varying, "status", "verdict", "folder"])


def exam_table(marks: Sequence[ExamResult]) -> str:
    return table([headline.exam_cells(mark) for mark in marks], headline.EXAM_COLUMNS)


def evidence_lines(evidence: Evidence, most_quoted: int | None = None) -> list[str]:
    """`most_quoted` limits the lines that the reason, and the reply, may each take."""
    reason = f"{evidence.metric}, {evidence.place}{f': {evidence.reason}' if evidence.reason else ''}"
    return [
        *_clipped(reason, most_quoted, "- ", "  "),
        *_clipped(evidence.reply, most_quoted, _QUOTE, _QUOTE),
    ]


def change_lines(change: Change, most_quoted: int | None = None) -> list[str]:
    reason = f"{change.place}{f': {change.reason}' if change.reason else ''}"
    said = {"user": change.prompt, "old": change.old_reply, "new": change.reply}
    quoted = (_clipped(text, most_quoted, f"    {who:>4}> ", " " * 10) for who, text in said.items())
    return [*_clipped(reason, most_quoted, "- ", "  "), *(line for lines in quoted for line in lines)]


def _brief(result: Result, room: int) -> list[str]:
    rows = headline.headline_rows(result)
    header, *lines = _metric_table(rows)
    figures = [
        _Block(_Need.GATED if row.gate else _Need.OTHER_ROWS, [line])
        for row, line in zip(rows, lines, strict=True)
    ]
    if any(gate.straddles for gate in result.gates.values()):
        figures.append(_Block(_Need.GATED, [STRADDLES]))
    needs = (_Need.FIRST_EVIDENCE, _Need.SECOND_EVIDENCE)
    quotes = [
        _Block(need, evidence_lines(evidence, most_quoted=2))
        for need, evidence in zip(needs, headline.evidence_of(result), strict=False)
    ]
    notes = [
        _Block(_Need.FIRST_NOTES if index < 2 else _Need.OTHER_NOTES, wrapped(note, "- ", "  "))
        for index, note in enumerate(headline.notes_of(result, rows))
    ]
    # Two blank lines, the table's header and the usage are always there.
    kept = _fitting([*figures, *quotes, *notes], room - 4)

    def shown(blocks: list[_Block]) -> list[str]:
        return [line for block in blocks if block in kept for line in block.lines]

    unseen = sum(block not in kept for block in notes)
    more = f" and {unseen} more note{'s' * (unseen > 1)}" if unseen else ""
    usage = f"{headline.usage_line(result)} verbose=true shows every metric{more}."
    return ["", header, *shown(figures), "", *shown(quotes), *shown(notes), usage]


def _fitting(blocks: list[_Block], room: int) -> set[_Block]:
    kept = set()
    for block in sorted(blocks, key=lambda block: block.need):
        if len(block.lines) <= room:
            kept.add(block)
            room -= len(block.lines)
    return kept


def _everything(result: Result) -> list[str]:
    rows = headline.all_rows(result)
    listed = [row for row in rows if row.gate or not row.metric.slice]
    notes = [*headline.notes_of(result, rows), *headline.gate_notes(result)]
    return [
        *wrapped(describe(result.factors)),
        "",
        *_metric_table(listed),
        *([STRADDLES] if any(gate.straddles for gate in result.gates.values()) else []),
        "",
        *_slice_tables(result.metrics),
        *([exam_table(result.exam), ""] if result.exam else []),
        *(line for evidence in headline.evidence_of(result) for line in evidence_lines(evidence)),
        *(line for note in notes for line in wrapped(note, "- ", "  ")),
        headline.usage_line(result),
    ]


def _metric_table(rows: Sequence[MetricRow]) -> list[str]:
    cells = [["  " * row.supporting + row.name, *row.cells[1:]] for row in rows]
    header, _rule, *lines = table(cells, COLUMNS).splitlines()
    return [header, *lines]


def _slice_tables(metrics: Metrics) -> list[str]:
    """A row a slice and a column a metric. The intervals are in result.json."""
    tables: dict[str, dict[str, dict[str, str]]] = {}
    for name, metric in metrics.items():
        if metric.slice:
            row = tables.setdefault(metric.slice.by, {}).setdefault(metric.slice.label, {})
            doubt = "" if metric.trusted else headline.UNTRUSTED
            row[metric.part_of or name.removesuffix(f"/{metric.slice.label}")] = (
                f"{number(metric.value)} ({metric.n}){doubt}"
            )
    lines = []
    for by, rows in tables.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        cells = [[label, *(row.get(column, "") for column in columns)] for label, row in rows.items()]
        lines += [table(cells, [f"{by}: value (n)", *columns]), ""]
    return lines


def _clipped(text: str, most_lines: int | None, first: str, rest: str) -> list[str]:
    text = " ".join(text.split())
    lines = wrapped(text, first, rest)
    if most_lines is None or len(lines) <= most_lines:
        return lines
    return wrapped(excerpt(text, most_lines * (WIDTH - len(first) - _RAGGED)), first, rest)[:most_lines]
