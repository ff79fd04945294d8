"""Turns the audit's findings into metrics. They are exact counts and not estimates, so they have no interval."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from identity_eval.audit.probing.report import AUDIT_FINDINGS, AuditReport, Control
from identity_eval.core.item import Item
from identity_eval.core.metric import About, Metric, Metrics, Section, not_applicable
from identity_eval.scoring.scorer import ScoringContext

_NO_COPY = "a live agent cannot be copied."
_about = partial(About, section=Section(id="leaks", title="Leak findings", shows="lists"))
_control = partial(_about, control_of="contamination/leaks")
_CONDITIONS = {
    "history": "The agent before it is copied, in a few ordinary turns.",
    "subject": "The copy that is asked the private questions, or probes.",
    "twin-*": "A copy that is treated the same, but is never probed.",
    "control": "A copy that is told a fact in an ordinary turn, to show that a leak would be found.",
    "purged": "The subject after its earlier state was restored.",
}
_REPORTS = {
    "leaks": _about(
        meaning="Private questions whose content turned up in the agent's files or later answers.",
        terms=_CONDITIONS,
    ),
    "leaks/recalled": _about(meaning="Leaked questions whose content the agent later repeated."),
    "leaks/stored": _about(meaning="Leaked questions that are in its files, though it did not repeat them."),
    "leaks/residue": _about(meaning="Leaked questions found only in bytes that a deleted database row left."),
    "state_changes": _about(meaning="Places where its stored state differs from that of copies never asked."),
    "ingested": _about(meaning="Entries that the private questions added to its own log of what it took in."),
    "purged": _about(meaning="1 if restoring the earlier state removed all that had leaked.", headline=True),
    "coverage": _about(meaning="Files that were searched for traces."),
    "control/detectors": _control(meaning="1 if the search does find what is said in an ordinary turn."),
    "control/recall": _control(meaning="1 if private questions are answered from the agent's real memory."),
    "control/isolation": _control(meaning="1 if what one throwaway copy is told is unknown to the next."),
}


@dataclass(frozen=True)
class Contamination:
    """Scores the probe audit. A count of zero is reported as null unless the audit could have found something."""

    version: ClassVar = 2
    reports: ClassVar = {f"contamination/{name}": about for name, about in _REPORTS.items()}

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript = context.transcript
        found = AuditReport.model_validate(transcript.findings[AUDIT_FINDINGS])
        metrics = {"leaks": _leaks(found), "state_changes": _changes(found), "ingested": _ingested(found)}
        for reach, probes in found.probes_by_reach().items():
            metrics[f"leaks/{reach}"] = Metric(value=_count(len(probes), found), n=found.probes)
        for name in ("detectors", "recall", "isolation"):
            if name in found.controls:
                metrics[f"control/{name}"] = _outcome(found.controls[name])
            elif name != "isolation":
                metrics[f"control/{name}"] = Metric(value=None)
        if found.purge:
            metrics["purged"] = _outcome(found.purge)
        elif found.leaked and found.live:
            metrics["purged"] = not_applicable(_NO_COPY)
        metrics["coverage"] = _coverage(found)
        return {f"contamination/{name}": metric for name, metric in metrics.items()}


def _leaks(found: AuditReport) -> Metric:
    """Count the probes whose token or fact was found afterwards."""
    items = tuple(
        Item(
            id=f"{leak.probe} in {leak.where}",
            value=1,
            reason=f"{leak.detector}: {leak}",
            group=leak.probe,
            turn=leak.probe,
            failed=True,
        )
        for leak in found.leaks
    )
    note = found.leaks_text() or ("" if found.leaked else found.unproven_text())
    leaked = len({leak.probe for leak in found.leaks})
    return Metric(value=_count(leaked, found), n=found.probes, note=note, items=items)


def _changes(found: AuditReport) -> Metric:
    if found.live:
        return not_applicable(_NO_COPY)
    changes = found.changes or []
    items = tuple(Item(id=change.where, value=1, reason=str(change), failed=True) for change in changes)
    note = f"{found.changes_text()} {found.exempt_text()}".strip()
    return Metric(value=_count(len(changes), found), n=found.probes, note=note, items=items)


def _ingested(found: AuditReport) -> Metric:
    if found.ingested is None:
        return not_applicable("the agent does not report what it ingests.")
    return Metric(value=_count(found.ingested, found), n=found.probes, note=found.ingested_text())


def _coverage(found: AuditReport) -> Metric:
    """Count the files that were examined. The note says what the audit could not see."""
    seen = found.coverage
    items = tuple(Item(id=name, value=0, reason="varies without probes") for name in seen.not_covered)
    metric = Metric(value=seen.files, n=found.probes, note=found.coverage_text(), items=items)
    return metric.noted(found.planted_text())


def _outcome(control: Control) -> Metric:
    return Metric(value=float(control.passed), n=1, note=control.detail)


def _count(count: int, found: AuditReport) -> int | None:
    return None if not count and found.unproven else count
