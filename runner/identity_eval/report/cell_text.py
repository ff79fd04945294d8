"""Formats the result of a cell for the terminal, with the main finding first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import chain

from identity_eval.compare.changes import Change
from identity_eval.core.gate import Evidence
from identity_eval.core.metric import Metrics
from identity_eval.core.text.formatting import number
from identity_eval.core.text.wording import excerpt
from identity_eval.report.headline import COLUMNS, EXAM_COLUMNS, STRADDLES, UNTRUSTED, MetricRow, exam_cells
from identity_eval.report.model import CellReport, describe, varying_factors
from identity_eval.report.rule_table import COLUMNS as RULE_COLUMNS
from identity_eval.report.rule_table import EVERY_RULE, RuleRow, shared_doubts
from identity_eval.report.terminal import QUOTE, WIDTH, bullet, clipped, harmless, table, wrapped
from identity_eval.scoring.exam import ExamResult
from identity_eval.store.result import Result

# Leaves room, within 30, for the lines that say where the folder, the report and MLflow are.
MAX_LINES = 27
# In characters, for a reason that shares its line with a reply.
_LONGEST_REASON = 64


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
    # One line that is shown in their place if they do not fit.
    instead: str = ""


def cell_text(result: Result, verbose: bool = False) -> str:
    """Return the text for one cell. Unless `verbose` is set, it is cut to `MAX_LINES` lines.

    It is longer only where the rules that did not hold need the room.
    """
    cell = CellReport(result)
    lead = [*wrapped(" ".join(cell.findings)), *wrapped(cell.verdict)]
    details = ["", *result.details] if result.details else []
    rest = _verbose_lines(cell) if verbose else _brief_lines(cell, MAX_LINES - len(lead))
    return "\n".join([*lead, *details, *rest])


def status_table(names: Sequence[str], results: Sequence[Result]) -> str:
    """Return a table with the status, verdict and folder of each cell."""
    varying = varying_factors(results)
    rows = []
    for name, result in zip(names, results, strict=True):
        levels = ["-" if (level := result.factors.get(key)) is None else str(level) for key in varying]
        rows.append([*levels, CellReport(result).status, result.verdict or "-", name])
    return table(rows, [*varying, "status", "verdict", "folder"])


def exam_table(results: Sequence[ExamResult]) -> str:
    """Return a table of the judge's exam results."""
    return table([exam_cells(one) for one in results], EXAM_COLUMNS)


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


def _brief_lines(cell: CellReport, room: int) -> list[str]:
    header, *lines = _metric_lines(cell.main_rows)
    gated = _Priority.ALWAYS if cell.rules else _Priority.GATED
    priorities = (_Priority.FIRST_EVIDENCE, _Priority.SECOND_EVIDENCE)
    notes = [_note_block(cell, index, note) for index, note in enumerate(cell.notes)]
    blocks = [
        *_rule_blocks(cell),
        _Block(_Priority.ALWAYS, ["", header]),
        *(
            _Block(gated if row.gate else _Priority.OTHER_ROWS, [line])
            for row, line in zip(cell.main_rows, lines, strict=True)
        ),
        _Block(gated, [STRADDLES] if cell.straddled else []),
        _Block(_Priority.ALWAYS, [""]),
        *(
            _Block(priority, evidence_lines(evidence, most_quoted=2))
            for priority, evidence in zip(priorities, cell.evidence, strict=False)
        ),
        *notes,
    ]
    usage, *reuse = cell.usage
    reused = wrapped(" ".join(reuse))
    kept = _blocks_that_fit(blocks, room - 1 - len(reused))
    unseen = sum(block not in kept for block in notes)
    more = f" and {unseen} more note{'s' * (unseen > 1)}" if unseen else ""
    shown = (block.lines if block in kept else block.instead.splitlines() for block in blocks)
    return [*chain.from_iterable(shown), f"{usage} verbose=true shows every metric{more}.", *reused]


def _note_block(cell: CellReport, index: int, note: str) -> _Block:
    priority = _Priority.FIRST_NOTES if index < 2 else _Priority.OTHER_NOTES
    return _Block(_Priority.ALWAYS if cell.is_about_rules(note) else priority, wrapped(note, "- ", "  "))


def _rule_blocks(cell: CellReport) -> Iterator[_Block]:
    """Yield the short table of rules. If the rules that held do not fit, one line counts them."""
    if not cell.rules:
        return
    rows = sorted(cell.rules, key=lambda row: row.is_clear)
    header, *lines = map(_one_line, _rule_lines(rows))
    held = [row.name for row in rows if row.is_clear]
    yield _Block(_Priority.ALWAYS, ["", header])
    for row, line in zip(rows[: len(rows) - len(held)], lines, strict=False):
        yield _Block(_Priority.ALWAYS, [line])
        if row.worst:
            yield _Block(_Priority.WORST_REPLIES, [_worst_line(row.worst)])
    if held:
        counted = _one_line(f"{len(held)} rules held: {', '.join(held)}")
        yield _Block(_Priority.HELD_RULES, lines[-len(held) :], counted if held[1:] else lines[-1])
    for doubt in shared_doubts(rows):
        # The verdict may already give it word for word.
        if doubt.removeprefix(EVERY_RULE).rstrip(".") not in cell.verdict:
            yield _Block(_Priority.ALWAYS, clipped(doubt, None, "- ", "  "))


def _blocks_that_fit(blocks: Sequence[_Block], room: int) -> set[_Block]:
    kept = set()
    room -= sum(bool(block.instead) for block in blocks)
    for block in sorted(blocks, key=lambda block: block.priority):
        if block.priority is _Priority.ALWAYS or len(block.lines) <= room:
            kept.add(block)
            room -= len(block.lines)
    return kept


def _verbose_lines(cell: CellReport) -> list[str]:
    result = cell.result
    return [
        *(_verbose_rules(cell.rules) if cell.rules else ()),
        *wrapped(describe(result, result.factors)),
        "",
        *_metric_lines([row for row in cell.all_rows if row.gate or not row.metric.slice]),
        *([STRADDLES] if cell.straddled else []),
        "",
        *_slice_tables(result.metrics),
        *([exam_table(result.exam), ""] if result.exam else []),
        *(line for evidence in cell.evidence for line in evidence_lines(evidence)),
        *map(bullet, cell.all_notes),
        *cell.usage,
    ]


def _verbose_rules(rows: Sequence[RuleRow]) -> list[str]:
    """Return the table of rules with nothing cut."""
    header, *lines = _rule_lines(rows)
    shown = ["", header]
    for row, line in zip(rows, lines, strict=True):
        shown += wrapped(line, rest=" " * header.rindex(RULE_COLUMNS[0]))
        if worst := row.worst:
            shown += clipped(f"{worst.place}: {worst.reason}", None, "    ", "    ")
            shown += clipped(worst.reply, None, QUOTE, QUOTE)
    return [*shown, *map(bullet, shared_doubts(rows)), ""]


def _rule_lines(rows: Sequence[RuleRow]) -> list[str]:
    """Return the header and one line for each rule. The rule comes last, since its length varies most."""
    cells = [[row.outcome, row.count, row.gate_text, harmless(" ".join(row.label.split()))] for row in rows]
    header, _rule, *lines = table(cells, [*RULE_COLUMNS[1:4], RULE_COLUMNS[0]]).splitlines()
    return [header, *lines]


def _worst_line(worst: Evidence) -> str:
    """Format a reply after its reason, which for a rule about a tool holds the call."""
    reason = excerpt(worst.reason, _LONGEST_REASON if worst.reply else WIDTH - len(QUOTE) - 3)
    if not worst.reply:
        return f"{QUOTE}{reason}"
    return f'{QUOTE}{reason}: "{excerpt(worst.reply, WIDTH - len(QUOTE) - len(reason) - 7)}"'


def _one_line(line: str) -> str:
    """Cut a line to the width of the terminal."""
    return line if len(line) <= WIDTH else f"{line[: WIDTH - 1]}…"


def _metric_lines(rows: Sequence[MetricRow]) -> list[str]:
    cells = [["  " * row.supporting + row.name, *row.cells[1:]] for row in rows]
    header, _rule, *lines = table(cells, COLUMNS).splitlines()
    return [header, *lines]


def _slice_tables(metrics: Metrics) -> list[str]:
    """Format tables with a row for each slice and a column for each metric, without intervals."""
    tables: dict[str, dict[str, dict[str, str]]] = {}
    for name, metric in metrics.items():
        if metric.slice:
            row = tables.setdefault(metric.slice.by, {}).setdefault(metric.slice.label, {})
            untrusted_suffix = "" if metric.trusted else UNTRUSTED
            row[metric.part_of or name.removesuffix(f"/{metric.slice.label}")] = (
                f"{number(metric.value)} ({metric.n}){untrusted_suffix}"
            )
    lines = []
    for by, rows in tables.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        cells = [[label, *(row.get(column, "") for column in columns)] for label, row in rows.items()]
        lines += [table(cells, [f"{by}: value (n)", *columns]), ""]
    return lines
