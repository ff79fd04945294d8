"""Builds summary.md, a short result for a pull request or a CI job."""

import re
from collections.abc import Iterator, Sequence

from identity_eval.comparing.baseline import Release
from identity_eval.comparing.comparison import Sweep
from identity_eval.core.gate import Evidence
from identity_eval.reporting import headline
from identity_eval.reporting.terminal import harmless
from identity_eval.results.result import Result
from identity_eval.results.reused_calls import combined, reuse_sentence

# A comment on a pull request may hold 65,536 characters.
_MAX_CELLS = 8
_MAX_ROWS = 100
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
        rows = [[run.lane, sweep.label(run), run.result.verdict or run.result.status] for run in sweep.runs]
        blocks.append(_table(["lane", "cell", "verdict"], rows[:_MAX_ROWS]))
        if reused := combined(run.result.reused for run in sweep.runs):
            blocks.append(as_text(f"Over all cells, {reuse_sentence(reused)}"))
    within = [contrast for contrast in sweep.comparison.contrasts if not contrast.against_baseline]
    if sentences := [finding.sentence for contrast in within for finding in contrast.primary]:
        blocks += ["### Comparisons", _bullets(sentences[:_MAX_ROWS])]
    worst_first = sorted(sweep.runs, key=lambda run: run.complete and run.result.verdict in ("pass", None))
    for run in worst_first[:_MAX_CELLS]:
        blocks += [f"### {as_text(f'{run.lane}, {sweep.label(run)}')}", *_cell(run.result)]
    if len(sweep.runs) > _MAX_CELLS:
        blocks.append(f"The report has all {len(sweep.runs)} cells.")
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_text(text: str) -> str:
    """Escape text so that Markdown, HTML and GitHub show it as it is, on one line."""
    unlinked = _LINK.sub("\\1\u200b", harmless(" ".join(text.split())))
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", unlinked)


def _release(release: Release) -> Iterator[str]:
    yield f"### Against the baseline: {release.verdict}"
    yield _bullets(release.reasons)
    for change in release.changes[:_MAX_CELLS]:
        yield from _quoted(change, {"User": change.prompt, "Old": change.old_reply, "New": change.reply})


def _cell(result: Result) -> Iterator[str]:
    if result.status != "complete":
        yield as_text(f"The cell is {result.status}. {result.error or ''}")
        return
    rows = headline.headline_rows(result)
    yield as_text(" ".join(headline.lead_sentences(result)))
    yield _table(headline.COLUMNS, [row.cells for row in rows])
    if any(gate.straddles for gate in result.gates.values()):
        yield as_text(headline.STRADDLES)
    for evidence in headline.evidence_of(result)[:2]:
        yield from _quoted(evidence, {"User": evidence.prompt, "Reply": evidence.reply})
    yield _bullets([*headline.notes_of(result, rows), *headline.usage_lines(result)])


def _quoted(evidence: Evidence, texts: dict[str, str]) -> Iterator[str]:
    yield f"**{as_text(f'{evidence.metric}, {evidence.place}')}** {as_text(evidence.reason)}"
    yield "\n>\n".join(f"> *{who}:* {as_text(text)}" for who, text in texts.items() if text)


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {as_text(line)}" for line in lines)


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    header, *lines = (f"| {' | '.join(map(as_text, row))} |" for row in (columns, *rows))
    return "\n".join([header, "|" + "---|" * len(columns), *lines])
