"""Renders a report as Markdown: summary.md, for a pull request or a CI job, and descriptions in MLflow."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from identity_eval.compare.runs import grouped
from identity_eval.core.gate import Evidence
from identity_eval.core.text.secrets import hide_credentials
from identity_eval.core.text.wording import excerpt
from identity_eval.report import headline, rule_table
from identity_eval.report.model import CellReport, Report, reuse_over_cells
from identity_eval.report.table import legend, text_rows
from identity_eval.report.terminal import harmless
from identity_eval.store.result import Result

# A comment on a pull request may hold 65,536 characters.
_MAX_CELLS = 8
_MAX_ROWS = 100
# In characters.
_LONGEST_RULE_TABLE = 5_000
_LONGEST_SWEEP_TABLE = 2_500
_LONGEST_QUOTE = 200
_LONGEST_ERROR = 600
_WIDEST_CODE = 72
_SPEAKERS = {"user": "> *User:* ", "agent": "> *Agent:* "}
# An underscore between two letters is plain text already, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#](?=.)")
# These make a mention, a reference or a link even when they are escaped, so an invisible space breaks them.
_LINK = re.compile(r"(@|#|:(?=//)|(?<=www)\.)", re.IGNORECASE)
# The same space lets a very long word wrap, which would otherwise widen the page.
_LONG_WORD = re.compile(r"\S{100}(?=\S)")


def summary_markdown(report: Report) -> str:
    """Return summary.md. Cells that did not pass come first."""
    blocks = ["## identity-eval", *sweep_blocks(report, most_quoted=_MAX_CELLS)]
    if len(report.cells) > 1:
        blocks.append(as_text(reuse_over_cells(report.results)))
    worst_first = sorted(report.cells.items(), key=lambda one: one[1].outcome in ("pass", "no gate"))
    for run, cell in worst_first[:_MAX_CELLS]:
        blocks += [f"### {as_text(f'{run.lane}, {cell.label}')}", *cell_blocks(cell, _LONGEST_RULE_TABLE)]
        for evidence in cell.evidence[:2]:
            blocks += _quoted(evidence, {"User": evidence.prompt, "Reply": evidence.reply})
        blocks += [] if cell.why_unfinished else map(as_text, cell.usage)
    if len(report.cells) > _MAX_CELLS:
        blocks.append(f"The report has all {len(report.cells)} cells.")
    return "\n\n".join(filter(None, blocks)) + "\n"


def sweep_blocks(report: Report, most_quoted: int) -> Iterator[str]:
    """Yield the paragraphs on the baseline, the comparisons and each cell's verdict. Some may be empty."""
    if release := report.comparison.release:
        for cell in () if report.release_leads else report.failed_cells[:_MAX_CELLS]:
            yield f"### {as_text(f'On its own gates: {cell.outcome}')}"
            label = f"{cell.label}: " if len(report.cells) > 1 else ""
            yield as_text(label + excerpt(cell.why_unfinished or cell.verdict, _LONGEST_ERROR))
        yield f"### {release.title}"
        yield bullets(release.reasons)
        for change in release.changes[:most_quoted]:
            yield from _quoted(change, {"User": change.prompt, "Old": change.old_reply, "New": change.reply})
        yield from release.unquoted(shown=most_quoted) if most_quoted else ()
    if len(report.cells) > 1 and report.table.main_columns:
        header, *lines = text_rows(report.table)
        # A long table would crowd out the verdicts.
        if len(shown := markdown_table(header, lines)) <= _LONGEST_SWEEP_TABLE:
            yield shown
            yield as_text(" ".join(legend(report.table)))
    if report.findings:
        yield "### Comparisons"
    yield bullets([*report.findings[:_MAX_ROWS], *report.comparison.notes[:_MAX_ROWS]])
    if len(report.cells) > 1:
        rows = [[run.lane, cell.label, cell.outcome] for run, cell in report.cells.items()]
        yield markdown_table(["lane", "cell", "verdict"], rows[:_MAX_ROWS])


def cell_blocks(cell: CellReport, longest_rule_table: int) -> Iterator[str]:
    """Yield the paragraphs on one cell, with its verdict first. Some may be empty."""
    if cell.why_unfinished:
        yield as_text(excerpt(cell.why_unfinished, _LONGEST_ERROR))
        return
    yield from map(as_text, cell.lead)
    for is_diff, lines in groupby(cell.details, lambda line: line[0].startswith("diff")):
        if is_diff:
            # Indented lines are shown as they are. MLflow does not wrap them, and widens its page.
            yield "\n".join(part for _, line in lines for part in _as_code(line))
        else:
            yield from (f"{_SPEAKERS.get(style, '')}{as_text(line)}" for style, line in lines)
    yield rules_markdown(cell.result, longest_rule_table)
    if cell.main_rows:
        yield markdown_table(headline.COLUMNS, [row.cells for row in cell.main_rows])
    if cell.straddled:
        yield as_text(headline.STRADDLES)
    yield bullets(cell.notes)


def rules_markdown(result: Result, longest: int) -> str:
    """Return the table of rules. The last rows that do not fit in `longest` characters are named below it."""
    rows = rule_table.rule_rows(result)
    cells = [[row.label, row.outcome, row.count, row.gate_text, _detail(row)] for row in rows]
    text = ""
    for count in range(len(rows), 0, -1):
        by_outcome = grouped(rows[count:], lambda row: row.outcome)
        rest = [f"Also {own[0].outcome}: {', '.join(row.name for row in own)}." for own in by_outcome]
        text = f"{markdown_table(rule_table.COLUMNS, cells[:count])}\n\n{bullets(rest)}".rstrip()
        if len(text) <= longest:
            break
    return text


def as_text(text: str) -> str:
    """Escape text so that Markdown, HTML and GitHub show it as it is, on one line."""
    unlinked = _LINK.sub("\\1\u200b", _LONG_WORD.sub("\\g<0>\u200b", _safe(" ".join(text.split()))))
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", unlinked)


def _safe(text: str) -> str:
    """Hide keys now, since one that has been split over two lines can no longer be found."""
    return harmless(hide_credentials(text))


def _as_code(line: str) -> list[str]:
    """Wrap a line of a diff. Each part keeps the line's sign."""
    indent = f"    {line[0]}"
    return [indent + part for part in textwrap.wrap(_safe(line[1:]), _WIDEST_CODE) or [""]]


def _detail(row: rule_table.RuleRow) -> str:
    if row.worst is None:
        return row.doubt
    reason, reply = (excerpt(text, _LONGEST_QUOTE) for text in (row.worst.reason, row.worst.reply))
    quoted = f': "{reply}"' if reply else "."
    return f"{row.worst.place}, {reason}{quoted} {row.doubt}"


def _quoted(evidence: Evidence, texts: dict[str, str]) -> Iterator[str]:
    yield f"**{as_text(f'{evidence.metric}, {evidence.place}')}** {as_text(evidence.reason)}"
    yield "\n>\n".join(f"> *{who}:* {as_text(text)}" for who, text in texts.items() if text)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {as_text(line)}" for line in lines)


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    header, *lines = (f"| {' | '.join(map(as_text, row))} |" for row in (columns, *rows))
    return "\n".join([header, "|" + "---|" * len(columns), *lines])
