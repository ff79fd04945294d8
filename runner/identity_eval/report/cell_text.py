"""Formats the result of a cell for the terminal, with the main finding first."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

from identity_eval.compare.changes import Change
from identity_eval.core.gate import Evidence
from identity_eval.core.metric import Metrics
from identity_eval.core.text.formatting import number
from identity_eval.report import headline
from identity_eval.report.headline import COLUMNS, STRADDLES, MetricRow
from identity_eval.report.rule_table import EVERY_RULE, RuleRow, rule_rows, shared_doubts
from identity_eval.report.rule_text import one_line, rule_lines, verbose_rules, worst_line
from identity_eval.report.terminal import QUOTE, clipped, table, wrapped
from identity_eval.scoring.exam import ExamResult
from identity_eval.store.calls import reuse_sentence
from identity_eval.store.result import Result

# Leaves room, within 30, for the lines that say where the folder, the report and MLflow are.
MAX_LINES = 27


class _Priority(IntEnum):
    """How important a block of lines is. If the text is too long, the later members are left out first."""

    # Shown even if the text gets too long.
    ALWAYS = auto()
    GATED = auto()
    WORST_REPLIES = auto()
    HELD_RULES = auto()
    FIRST_EVIDENCE = auto()
    FIRST_NOTES = auto()
    OTHER_ROWS = auto()
    OTHER_NOTES = auto()
    SECOND_EVIDENCE = auto()


@dataclass(frozen=True, eq=False)
class _Block:
    """Lines that are shown together or not at all."""

    priority: _Priority
    lines: list[str]


def cell_text(result: Result, verbose: bool = False) -> str:
    """Return the text for one cell. Unless `verbose` is set, it is cut to `MAX_LINES` lines.

    It is longer only where the rules that did not hold need the room.
    """
    *found, verdict = headline.lead_sentences(result)
    lead = [*wrapped(" ".join(found)), *wrapped(verdict)]
    details = ["", *result.details] if result.details else []
    return "\n".join(
        [
            *lead,
            *details,
            *(_verbose_lines(result) if verbose else _brief_lines(result, MAX_LINES - len(lead))),
        ]
    )


def describe(factors: dict[str, Any]) -> str:
    """Return the factors as `key=value` words."""
    return " ".join(f"{key}={value}" for key, value in factors.items() if value is not None)


def varying_factors(results: Sequence[Result]) -> list[str]:
    """Return the names of the factors whose values differ between these results."""
    keys = dict.fromkeys(key for result in results for key in result.factors)
    return [key for key in keys if len({str(result.factors.get(key)) for result in results}) > 1]


def status_table(names: Sequence[str], results: Sequence[Result]) -> str:
    """Return a table with the status, verdict and folder of each cell."""
    varying = varying_factors(results)
    rows = []
    for name, result in zip(names, results, strict=True):
        levels = ["-" if (level := result.factors.get(key)) is None else str(level) for key in varying]
        rows.append([*levels, headline.status_word(result), result.verdict or "-", name])
    return table(rows, [*varying, "status", "verdict", "folder"])


def exam_table(results: Sequence[ExamResult]) -> str:
    """Return a table of the judge's exam results."""
    return table([headline.exam_cells(one) for one in results], headline.EXAM_COLUMNS)


def evidence_lines(evidence: Evidence, most_quoted: int | None = None) -> list[str]:
    """Format a reason and the reply that it is about. Each takes at most `most_quoted` lines."""
    reason = f"{evidence.metric}, {evidence.place}{f': {evidence.reason}' if evidence.reason else ''}"
    return [
        *clipped(reason, most_quoted, "- ", "  "),
        *clipped(evidence.reply, most_quoted, QUOTE, QUOTE),
    ]


def change_lines(change: Change, most_quoted: int | None = None) -> list[str]:
    """Format a reply that got worse, with the user's turn and the baseline's reply."""
    reason = f"{change.place}{f': {change.reason}' if change.reason else ''}"
    texts = {"user": change.prompt, "old": change.old_reply, "new": change.reply}
    quoted = (clipped(text, most_quoted, f"    {who:>4}> ", " " * 10) for who, text in texts.items())
    return [*clipped(reason, most_quoted, "- ", "  "), *(line for lines in quoted for line in lines)]


def _brief_lines(result: Result, room: int) -> list[str]:
    rows = headline.headline_rows(result)
    header, *lines = _metric_table(rows)
    gated = _Priority.ALWAYS if result.rules else _Priority.GATED
    figures = [
        _Block(gated if row.gate else _Priority.OTHER_ROWS, [line])
        for row, line in zip(rows, lines, strict=True)
    ]
    if any(gate.straddles for gate in result.gates.values()):
        figures.append(_Block(gated, [STRADDLES]))
    priorities = (_Priority.FIRST_EVIDENCE, _Priority.SECOND_EVIDENCE)
    quotes = [
        _Block(priority, evidence_lines(evidence, most_quoted=2))
        for priority, evidence in zip(priorities, headline.evidence_of(result), strict=False)
    ]
    cautions = tuple(headline.notes_on_rules(result))
    notes = [
        _Block(_note_priority(index, note.endswith(cautions)), wrapped(note, "- ", "  "))
        for index, note in enumerate(headline.notes_of(result, rows))
    ]
    reused = wrapped(reuse_sentence(result.reused))
    rules, held = _rule_blocks(result)
    # Two blank lines, the table's header and the usage are always there. So is a line for the rules that held.
    kept = _blocks_that_fit([*rules, *figures, *quotes, *notes], room - 4 - bool(held) - len(reused))

    def shown(blocks: list[_Block]) -> list[str]:
        return [line for block in blocks if block in kept for line in block.lines]

    unseen = sum(block not in kept for block in notes)
    more = f" and {unseen} more note{'s' * (unseen > 1)}" if unseen else ""
    usage = f"{headline.usage_line(result)} verbose=true shows every metric{more}."
    return [
        *_with_held(rules, kept, held),
        "",
        header,
        *shown(figures),
        "",
        *shown(quotes),
        *shown(notes),
        usage,
        *reused,
    ]


def _note_priority(index: int, is_about_rules: bool) -> _Priority:
    if is_about_rules:
        return _Priority.ALWAYS
    return _Priority.FIRST_NOTES if index < 2 else _Priority.OTHER_NOTES


def _rule_blocks(result: Result) -> tuple[list[_Block], list[RuleRow]]:
    """Return the short table of rules, and the rules in it that may be counted and not listed."""
    rows = sorted(rule_rows(result), key=lambda row: row.is_clear)
    if not rows:
        return [], []
    header, *lines = (one_line(line) for line in rule_lines(rows))
    held = [row for row in rows if row.is_clear]
    blocks = [_Block(_Priority.ALWAYS, ["", header])]
    for row, line in zip(rows[: len(rows) - len(held)], lines, strict=False):
        blocks.append(_Block(_Priority.ALWAYS, [line]))
        if row.worst:
            blocks.append(_Block(_Priority.WORST_REPLIES, [worst_line(row.worst)]))
    if held:
        blocks.append(_Block(_Priority.HELD_RULES, lines[-len(held) :]))
    verdict = headline.lead_sentences(result)[-1]
    # The verdict may already give a doubt word for word.
    doubts = [one for one in shared_doubts(rows) if one.removeprefix(EVERY_RULE).rstrip(".") not in verdict]
    return [*blocks, *(_Block(_Priority.ALWAYS, clipped(one, None, "- ", "  ")) for one in doubts)], held


def _with_held(blocks: list[_Block], kept: set[_Block], held: Sequence[RuleRow]) -> list[str]:
    """Return the lines of the kept blocks. If the rules that held do not fit, one line counts them."""
    lines = []
    for block in blocks:
        if block in kept or (block.priority is _Priority.HELD_RULES and len(held) == 1):
            lines += block.lines
        elif block.priority is _Priority.HELD_RULES:
            lines.append(one_line(f"{len(held)} rules held: {', '.join(row.name for row in held)}"))
    return lines


def _blocks_that_fit(blocks: list[_Block], room: int) -> set[_Block]:
    kept = set()
    for block in sorted(blocks, key=lambda block: block.priority):
        if block.priority is _Priority.ALWAYS or len(block.lines) <= room:
            kept.add(block)
            room -= len(block.lines)
    return kept


def _verbose_lines(result: Result) -> list[str]:
    rows = headline.all_rows(result)
    listed = [row for row in rows if row.gate or not row.metric.slice]
    notes = [*headline.notes_of(result, rows), *headline.gate_notes(result)]
    return [
        *verbose_rules(result),
        *wrapped(describe(result.factors)),
        "",
        *_metric_table(listed),
        *([STRADDLES] if any(gate.straddles for gate in result.gates.values()) else []),
        "",
        *_slice_tables(result.metrics),
        *([exam_table(result.exam), ""] if result.exam else []),
        *(line for evidence in headline.evidence_of(result) for line in evidence_lines(evidence)),
        *(line for note in notes for line in wrapped(note, "- ", "  ")),
        *headline.usage_lines(result),
    ]


def _metric_table(rows: Sequence[MetricRow]) -> list[str]:
    cells = [["  " * row.supporting + row.name, *row.cells[1:]] for row in rows]
    header, _rule, *lines = table(cells, COLUMNS).splitlines()
    return [header, *lines]


def _slice_tables(metrics: Metrics) -> list[str]:
    """Format tables with a row for each slice and a column for each metric, without intervals."""
    tables: dict[str, dict[str, dict[str, str]]] = {}
    for name, metric in metrics.items():
        if metric.slice:
            row = tables.setdefault(metric.slice.by, {}).setdefault(metric.slice.label, {})
            untrusted_suffix = "" if metric.trusted else headline.UNTRUSTED
            row[metric.part_of or name.removesuffix(f"/{metric.slice.label}")] = (
                f"{number(metric.value)} ({metric.n}){untrusted_suffix}"
            )
    lines = []
    for by, rows in tables.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        cells = [[label, *(row.get(column, "") for column in columns)] for label, row in rows.items()]
        lines += [table(cells, [f"{by}: value (n)", *columns]), ""]
    return lines
