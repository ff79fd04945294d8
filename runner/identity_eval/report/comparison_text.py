"""Formats the comparison of a sweep's cells for the terminal."""

from collections.abc import Iterator

from identity_eval.compare.comparison import Comparison, Sweep
from identity_eval.compare.findings import Contrast, Finding
from identity_eval.core.metric import corrected_name
from identity_eval.core.text.formatting import interval, number, p_text
from identity_eval.report.cell_text import change_lines
from identity_eval.report.model import Report
from identity_eval.report.table import terminal_lines
from identity_eval.report.terminal import bullet, table

AGREEMENT_HEADERS = ("metric", "ratings", "first's mean", "second's mean", "same", "mean gap", "alpha")
NO_SHARED_REPLIES = "The two judges rated no reply in common."

_MAX_CONTRASTS = 12
_MAX_EXPLORATORY = 8
_MAX_UNRANKED = 4
_MAX_CHANGES = 8


def summary(report: Report) -> str:
    """Return the text that is printed at the end of a sweep."""
    rows = terminal_lines(report.table) if len(report.cells) > 1 and report.table.main_columns else ()
    return "\n".join([*rows, *_corrected(report.sweep), *_lines(report.comparison)])


def _corrected(sweep: Sweep) -> Iterator[str]:
    """Yield the estimates that were corrected by labels."""
    pooled = [one for one in sweep.comparison.corrected if not sweep.about[one.metric].part_of]
    if pooled:
        yield "\nCorrected by people's labels, all seeds together:"
    for one in pooled:
        estimate = one.estimate
        bounds = "" if estimate.low is None else f" {interval(estimate.low, estimate.high)}"
        yield bullet(f"{one.metric} with {one.variant}: {number(estimate.value)}{bounds}. {one.note}")


def _lines(comparison: Comparison) -> Iterator[str]:
    for contrast in comparison.contrasts[:_MAX_CONTRASTS]:
        yield from _contrast(contrast, comparison.alpha)
    if len(comparison.contrasts) > _MAX_CONTRASTS:
        yield f"\n{len(comparison.contrasts) - _MAX_CONTRASTS} more comparisons are in the report."
    for judges in comparison.judges:
        yield f"\nJudges' agreement: {judges.reference} (first) and {judges.other} (second) {judges.where}".rstrip()
        rows = [one.row for one in judges.agreement]
        yield table(rows, AGREEMENT_HEADERS) if rows else NO_SHARED_REPLIES
    if comparison.notes:
        yield ""
        yield from map(bullet, comparison.notes)
    if release := comparison.release:
        yield f"\n{release.title}"
        yield from map(bullet, release.reasons)
        if release.changes:
            yield "Replies that got worse:"
        for change in release.changes[:_MAX_CHANGES]:
            yield from change_lines(change, most_quoted=2)
        yield from release.unquoted(shown=_MAX_CHANGES)


def _contrast(contrast: Contrast, alpha: float) -> Iterator[str]:
    primary = contrast.primary
    exploratory = [f for f in contrast.findings if not f.primary and f.outcome != "not compared"]
    notable = [finding for finding in exploratory if finding.outcome == "different"]
    yield f"\nComparison: {contrast.title}"
    if rows := [_row(finding) for finding in (*primary, *notable[:_MAX_EXPLORATORY])]:
        yield table(rows, ["metric", "difference", "95% interval", "effect", "p", "Holm p", "outcome"])
        yield ""
    # A primary metric that is corrected by labels may disagree with the judge, so always print it.
    corrections = {corrected_name(finding.metric) for finding in primary}
    corrected = [one for one in contrast.findings if one.metric in corrections and not one.primary]
    yield from (bullet(finding.sentence) for finding in (*primary, *corrected))
    unranked = [one for one in contrast.findings if one.is_side_by_side and not one.primary]
    yield from (bullet(finding.sentence) for finding in unranked[:_MAX_UNRANKED])
    if len(unranked) > _MAX_UNRANKED:
        yield bullet(f"The report shows {len(unranked) - _MAX_UNRANKED} more metrics side by side.")
    if not primary:
        yield bullet("No primary metric was measured; declare some in compare.primary.")
    if tested := sum(finding.p is not None for finding in exploratory):
        yield bullet(
            f"{len(notable)} of {tested} exploratory metrics have an uncorrected p of {alpha:g} or less, "
            f"which chance alone gives to as many as {alpha:.0%}. The report lists them all."
        )


def _row(finding: Finding) -> list[str]:
    return [
        finding.metric,
        number(finding.difference),
        interval(finding.low, finding.high),
        finding.effect_text,
        p_text(finding.p),
        p_text(finding.p_holm),
        finding.label if finding.primary else "exploratory",
    ]
