"""Formats the table of rules for the terminal."""

from collections.abc import Sequence

from identity_eval.core.gate import Evidence
from identity_eval.core.text.wording import excerpt
from identity_eval.report.rule_table import COLUMNS, RuleRow, rule_rows, shared_doubts
from identity_eval.report.terminal import QUOTE, WIDTH, clipped, harmless, table, wrapped
from identity_eval.store.result import Result

# In characters, for a reason that shares its line with a reply.
_LONGEST_REASON = 64


def rule_lines(rows: Sequence[RuleRow]) -> list[str]:
    """Return the header and one line for each rule. The rule comes last, since its length varies most."""
    cells = [[row.outcome, row.count, row.gate_text, harmless(" ".join(row.label.split()))] for row in rows]
    header, _rule, *lines = table(cells, [*COLUMNS[1:4], COLUMNS[0]]).splitlines()
    return [header, *lines]


def worst_line(worst: Evidence) -> str:
    """Format a reply after its reason, which for a rule about a tool holds the call."""
    reason = excerpt(worst.reason, _LONGEST_REASON if worst.reply else WIDTH - len(QUOTE) - 3)
    if not worst.reply:
        return f"{QUOTE}{reason}"
    return f'{QUOTE}{reason}: "{excerpt(worst.reply, WIDTH - len(QUOTE) - len(reason) - 7)}"'


def one_line(line: str) -> str:
    """Cut a line to the width of the terminal."""
    return line if len(line) <= WIDTH else f"{line[: WIDTH - 1]}…"


def verbose_rules(result: Result) -> list[str]:
    """Return the table with nothing cut. A run with no rules has no lines."""
    rows = rule_rows(result)
    if not rows:
        return []
    header, *lines = rule_lines(rows)
    shown = ["", header]
    for row, line in zip(rows, lines, strict=True):
        shown += wrapped(line, rest=" " * header.rindex(COLUMNS[0]))
        if worst := row.worst:
            shown += clipped(f"{worst.place}: {worst.reason}", None, "    ", "    ")
            shown += clipped(worst.reply, None, QUOTE, QUOTE)
    return [*shown, *(line for one in shared_doubts(rows) for line in clipped(one, None, "- ", "  ")), ""]
