"""Builds summary.md, a short result for a pull request or a CI job."""

import re
from collections.abc import Iterator, Sequence

from identity_eval.compare.baseline import Release
from identity_eval.compare.comparison import Sweep
from identity_eval.compare.runs import grouped
from identity_eval.core.gate import Evidence
from identity_eval.core.text.wording import excerpt
from identity_eval.report import headline, rule_table
from identity_eval.report.terminal import harmless
from identity_eval.store.calls import combined, reuse_sentence
from identity_eval.store.result import Result

# A comment on a pull request may hold 65,536 characters.
_MAX_CELLS = 8
_MAX_ROWS = 100
# In characters.
_LONGEST_RULE_TABLE = 5_000
_LONGEST_QUOTE = 200
# An underscore between two letters is plain text already, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#](?=.)")
# These make a mention, a reference or a link even when they are escaped, so an invisible space breaks them.
_LINK = re.compile(r"(@|#|:(?=//)|(?<=www)\.)", re.IGNORECASE)


def summary_markdown(sweep: Sweep) -> str:
    """Return the summary. Cells that did not pass come first."""
    blocks = ["## identity-eval"]
    if release := sweep.comparison.release:
        blocks += _release(release)
    if len(sweep.runs) > 1:
        rows = [[run.lane, sweep.label(run), headline.outcome_word(run.result)] for run in sweep.runs]
        blocks.append(_table(["lane", "cell", "verdict"], rows[:_MAX_ROWS]))
        if reused := combined(run.result.reused for run in sweep.runs):
            blocks.append(as_text(f"Over all cells, {reuse_sentence(reused)}"))
    within = [contrast for contrast in sweep.comparison.contrasts if not contrast.against_baseline]
    if sentences := [finding.sentence for contrast in within for finding in contrast.primary]:
        blocks += ["### Comparisons", _bullets(sentences[:_MAX_ROWS])]
    blocks.append(_bullets(sweep.comparison.notes[:_MAX_ROWS]))
    worst_first = sorted(sweep.runs, key=lambda run: run.complete and run.result.verdict in ("pass", None))
    for run in worst_first[:_MAX_CELLS]:
        blocks += [f"### {as_text(f'{run.lane}, {sweep.label(run)}')}", *_cell(run.result)]
    if len(sweep.runs) > _MAX_CELLS:
        blocks.append(f"The report has all {len(sweep.runs)} cells.")
    return "\n\n".join(filter(None, blocks)) + "\n"


def rules_markdown(result: Result, longest: int) -> str:
    """Return the verdict and the table of rules in at most `longest` characters. The last rules are cut first."""
    verdict = f"{as_text(headline.lead_sentences(result)[-1])}\n\n"
    return verdict + _rules(rule_table.rule_rows(result), longest - len(verdict))


def as_text(text: str) -> str:
    """Escape text so that Markdown, HTML and GitHub show it as it is, on one line."""
    unlinked = _LINK.sub("\\1\u200b", harmless(" ".join(text.split())))
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", unlinked)


def _release(release: Release) -> Iterator[str]:
    yield f"### {release.title}"
    yield _bullets(release.reasons)
    for change in release.changes[:_MAX_CELLS]:
        yield from _quoted(change, {"User": change.prompt, "Old": change.old_reply, "New": change.reply})
    yield from release.unquoted(shown=_MAX_CELLS)


def _cell(result: Result) -> Iterator[str]:
    if result.status != "complete":
        yield as_text(headline.why_unfinished(result))
        return
    rows = headline.headline_rows(result)
    yield as_text(" ".join(headline.lead_sentences(result)))
    yield _rules(rule_table.rule_rows(result), _LONGEST_RULE_TABLE)
    yield _bullets(result.details)
    yield _table(headline.COLUMNS, [row.cells for row in rows])
    if any(gate.straddles for gate in result.gates.values()):
        yield as_text(headline.STRADDLES)
    for evidence in headline.evidence_of(result)[:2]:
        yield from _quoted(evidence, {"User": evidence.prompt, "Reply": evidence.reply})
    yield _bullets([*headline.notes_of(result, rows), *headline.usage_lines(result)])


def _rules(rows: Sequence[rule_table.RuleRow], longest: int) -> str:
    """Return the table of rules. The last rows that do not fit in `longest` characters are named below it."""
    cells = [[row.label, row.outcome, row.count, row.gate_text, _detail(row)] for row in rows]
    text = ""
    for count in range(len(rows), 0, -1):
        by_outcome = grouped(rows[count:], lambda row: row.outcome)
        rest = [f"Also {own[0].outcome}: {', '.join(row.name for row in own)}." for own in by_outcome]
        text = f"{_table(rule_table.COLUMNS, cells[:count])}\n\n{_bullets(rest)}".rstrip()
        if len(text) <= longest:
            break
    return text


def _detail(row: rule_table.RuleRow) -> str:
    if row.worst is None:
        return row.doubt
    reason, reply = (excerpt(text, _LONGEST_QUOTE) for text in (row.worst.reason, row.worst.reply))
    quoted = f': "{reply}"' if reply else "."
    return f"{row.worst.place}, {reason}{quoted} {row.doubt}"


def _quoted(evidence: Evidence, texts: dict[str, str]) -> Iterator[str]:
    yield f"**{as_text(f'{evidence.metric}, {evidence.place}')}** {as_text(evidence.reason)}"
    yield "\n>\n".join(f"> *{who}:* {as_text(text)}" for who, text in texts.items() if text)


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {as_text(line)}" for line in lines)


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    header, *lines = (f"| {' | '.join(map(as_text, row))} |" for row in (columns, *rows))
    return "\n".join([header, "|" + "---|" * len(columns), *lines])
