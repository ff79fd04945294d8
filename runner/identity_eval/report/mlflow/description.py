"""Writes the Markdown that MLflow shows as the description of a run."""

from collections.abc import Iterable, Iterator

from identity_eval.compare.comparison import Sweep
from identity_eval.core.text.wording import excerpt
from identity_eval.report import headline
from identity_eval.report.markdown import as_text, rules_markdown
from identity_eval.report.terminal import harmless
from identity_eval.store.result import Result

DESCRIPTION_TAG = "mlflow.note.content"

# In characters. MLflow keeps 8,000, and the rest is left for people's own notes.
_LONGEST = 5_500
_LONGEST_RULE_TABLE = 3_500
_LONGEST_TAG = 8_000
_LONGEST_ERROR = 600
_CUT = "The rest is under Artifacts."
_END = "*Notes that you add below this line are kept.*"


def cell_description(result: Result) -> str:
    """Return the cell's verdict and summary, or why it did not finish."""
    if result.status != "complete":
        return as_text(excerpt(headline.why_unfinished(result), _LONGEST_ERROR))
    return _fitted(_cell_blocks(result))


def sweep_description(sweep: Sweep, verdict: str | None) -> str:
    """Return the sweep's verdicts and what its comparison found."""
    comparison, release = sweep.comparison, sweep.comparison.release
    within = [contrast for contrast in comparison.contrasts if not contrast.against_baseline]
    cells = [f"{sweep.label(run)}: {headline.outcome_word(run.result)}" for run in sweep.runs]
    return _fitted(
        [
            *([f"**{as_text(release.title)}**", _bullets(release.reasons)] if release else []),
            _worst(verdict),
            _bullets(finding.sentence for contrast in within for finding in contrast.primary),
            *map(as_text, comparison.notes),
            "The whole comparison is report.html, under Artifacts. Its cells are:",
            _bullets(cells),
        ]
    )


def outdated_description(folder: str, verdict: str | None) -> str:
    """Return the description of a sweep whose cells have changed since it was compared."""
    advice = (
        "Its cells were scored or gated again, so its report is out of date. "
        f"To renew it, run `identity-eval compare` on the folder {as_text(folder)}."
    )
    return _fitted([_worst(verdict), advice])


def with_notes_kept(description: str, logged: str) -> str:
    """Return the new description, followed by what people added to the one that is logged."""
    notes = logged.split(_END, 1)[-1].strip()
    end = f"\n\n{_END}\n\n{notes}".rstrip()
    return logged if len(end) > _LONGEST_TAG else description[: _LONGEST_TAG - len(end)].rstrip() + end


def _cell_blocks(result: Result) -> Iterator[str]:
    *findings, verdict = headline.lead_sentences(result)
    yield rules_markdown(result, _LONGEST_RULE_TABLE) if result.rules else as_text(verdict)
    yield as_text(" ".join(findings))
    # Indented lines are shown as they are.
    yield "\n".join(f"    {line}" for line in harmless("\n".join(result.details)).splitlines())
    rows = headline.headline_rows(result)
    yield _bullets(map(_in_words, rows))
    yield from map(as_text, headline.notes_of(result, rows))
    if result.exam:
        yield "The metrics under `exam` grade the judge on known examples. They say nothing about the agent."


def _in_words(row: headline.MetricRow) -> str:
    name, value, *rest = row.cells
    more = (
        f"{column} {text.rstrip('*')}"
        for column, text in zip(headline.COLUMNS[2:], rest, strict=True)
        if text
    )
    return "; ".join([f"{name}: {value}", *more])


def _worst(verdict: str | None) -> str:
    return f"The worst verdict of its cells is **{verdict}**." if verdict else ""


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {as_text(line)}" for line in lines)


def _fitted(blocks: Iterable[str]) -> str:
    """Join the blocks. A text that is too long is cut at the end of a line, so that no number is cut in two."""
    text = "\n\n".join(filter(None, blocks))
    if len(text) <= _LONGEST:
        return text
    whole_lines = text[:_LONGEST].rpartition("\n")[0]
    return f"{whole_lines}\n\n{_CUT}"
