"""From a folder's stored scores to its result: usage, gates, evidence and the summary."""

from collections.abc import Mapping, Sequence
from typing import Any

from identity_eval.audit.probing.report import AUDIT_FINDINGS, STUDY_PROBES, AuditReport
from identity_eval.config.settings import Settings
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.gate import Evidence, Gate, GateResult
from identity_eval.core.metric import Metric, Metrics
from identity_eval.core.plugins import build
from identity_eval.models.usage import USAGE_METRICS, Usage
from identity_eval.run.cautions import exam_finding, exam_results_of, scoring_notes, usage_notes
from identity_eval.run.collect import why_contaminated
from identity_eval.run.lane import Lane
from identity_eval.scoring.gates import apply_gates, evidence_for, expand_gates, on_best, quote
from identity_eval.store.calls import notes_on_a_run, reused_calls, served_by_role
from identity_eval.store.folder import Collection, RunFolder, Scored
from identity_eval.store.result import Result
from identity_eval.store.rules import rule_results
from identity_eval.store.upgrade_findings import stored_outputs
from identity_eval.store.verdict import why_the_verdict


def conclude(
    folder: RunFolder,
    settings: Settings,
    openings: int | None,
    started_at: int,
    first_notes: Sequence[str] = (),
) -> Result:
    """Gates the stored scores and writes result.json."""
    inputs, collection, stored = folder.inputs(), folder.collection(), folder.scores()
    if collection is None:
        raise CellError(f"{folder.path}: the transcript is not whole; run its command again to finish it")
    if why := why_contaminated(collection):
        # With no verdict and no metrics, nothing can take it for a pass or compare with it.
        result = Result(
            status="failed",
            error=why,
            factors=inputs.factors,
            notes=collection.notes,
            sealed=inputs.sealed,
            openings=openings,
            unverified=True,
        )
        folder.write_result(result)
        return result
    scores = {entry.name: stored[entry.name] for entry in settings.scorers if entry.name in stored}
    usage = _usage_by_role(collection, scores)
    metrics = _merged(scores) | _usage_metrics(usage)
    required = [gate.metric for gate in settings.gates]
    all_gates = expand_gates(settings.all_gates, metrics, required)
    metrics = _with_headlines(metrics, all_gates, settings)
    verdict, gates = apply_gates(all_gates, metrics, settings.thresholds, required)
    judges = sorted({scored.judge for scored in scores.values() if scored.judge})
    notes = (*inputs.notes, *collection.notes, *scoring_notes(inputs, scores), *usage_notes(usage))

    def quote_worst(name: str, metric: Metric) -> Evidence | None:
        return None if inputs.sealed else quote(name, metric.items[0], folder.each_exchange())

    result = Result(
        status="complete",
        verdict=verdict,
        factors=inputs.factors | {"rubric": settings.rubric.name, "judge": ", ".join(judges) or None},
        metrics=_without_items(metrics) if inputs.sealed else metrics,
        gates=gates if inputs.sealed else _with_evidence(gates, metrics, folder, all_gates),
        rules=tuple(rule_results(metrics, quote_worst)),
        exam=tuple(mark.model_copy(update={"usage": None}) for mark in exam_results_of(scores)),
        served=served_by_role(usage),
        notes=(*first_notes, *notes_on_a_run(usage), *notes),
        details=() if inputs.sealed else _details(collection, settings),
        sealed=inputs.sealed,
        openings=openings,
        unverified=collection.unverified,
        reused=reused_calls(usage, started_at),
    )
    sentences, next_command = _from_the_lane(result, settings)
    summary = (*sentences, *exam_finding(metrics), why_the_verdict(result, _watched(collection)))
    result = result.model_copy(
        update={"summary": summary, "next_command": next_command, "metrics": _without_items(metrics)}
    )
    folder.write_result(result)
    return result


def _merged(scores: Mapping[str, Scored]) -> Metrics:
    metrics: Metrics = {}
    for name, scored in scores.items():
        if taken := metrics.keys() & scored.metrics.keys():
            raise CellError(f"the scorer '{name}' reports '{min(taken)}', and so does another")
        metrics |= scored.metrics
    return metrics


def _with_headlines(metrics: Metrics, gates: Sequence[Gate], settings: Settings) -> Metrics:
    chosen = {gate.metric for gate in gates} | {one.metric for one in settings.compare.primary}
    return {
        name: metric.changed(headline=True) if name in chosen else metric for name, metric in metrics.items()
    }


def _without_items(metrics: Metrics) -> Metrics:
    return {name: metric.changed(items=(), without_new=None) for name, metric in metrics.items()}


def _with_evidence(
    results: dict[str, GateResult], metrics: Metrics, folder: RunFolder, gates: Sequence[Gate]
) -> dict[str, GateResult]:
    missed = {"fail": False, "inconclusive": None}
    failed = [gate for gate in gates if results[gate.metric].passed is missed[gate.if_unmet]]
    return results | {
        gate.metric: results[gate.metric].model_copy(
            update={"evidence": evidence_for(on_best(gate, metrics), metrics, folder.each_exchange)}
        )
        for gate in failed
    }


def _watched(collection: Collection) -> float | None:
    """Return for how many seconds the agent was watched, if the run is an audit and not a study after one."""
    if AUDIT_FINDINGS not in collection.findings or STUDY_PROBES in collection.findings:
        return None
    return AuditReport.model_validate(collection.findings[AUDIT_FINDINGS]).coverage.watched_seconds


def _details(collection: Collection, settings: Settings) -> tuple[str, ...]:
    try:
        lane: Lane[Any] = build(settings.lane.model_dump(), "lane", Lane)
    except InputError:
        return stored_outputs(collection.findings).details
    return tuple(lane.details(collection.findings))


def _from_the_lane(result: Result, settings: Settings) -> tuple[Sequence[str], str | None]:
    """Return the lane's summary of the result, and the command that it suggests next."""
    plain = [f"The {settings.lane.name} lane was run on the script {result.factors['script']}."]
    try:
        lane: Lane[Any] = build(settings.lane.model_dump(), "lane", Lane)
    except InputError:
        # A stored run can be scored where a user's own lane is not installed.
        return plain, None
    return lane.summarise(result) or plain, lane.next_command(result)


def _usage_by_role(collection: Collection, scores: Mapping[str, Scored]) -> dict[str, Usage]:
    usage = {"model": collection.usage, "judge": Usage()} | collection.helper_usage
    for scored in scores.values():
        if scored.usage:
            usage["judge"].add(scored.usage)
        if scored.writer_usage:
            usage.setdefault("writer", Usage()).add(scored.writer_usage)
    for mark in exam_results_of(scores):
        # Cells share the exam, so it is on no cell's account. But a mark holds only for the model that sat it.
        usage["judge"].add(Usage(served=mark.usage.served if mark.usage else {}))
    return usage


def _usage_metrics(by_role: Mapping[str, Usage]) -> Metrics:
    metrics: Metrics = {}
    for role, usage in by_role.items():
        if not usage.calls:
            continue
        prefix = USAGE_METRICS if role == "model" else f"{USAGE_METRICS}/{role}"
        values = usage.model_dump(include={"calls", "tokens_in", "tokens_out", "cost_usd"})
        values["latency_s"] = usage.seconds / usage.calls
        if usage.tokens_cached:
            values["tokens_cached"] = usage.tokens_cached
            values["cached_share"] = usage.tokens_cached / usage.tokens_in if usage.tokens_in else None
        for name, value in values.items():
            metrics[f"{prefix}/{name}"] = Metric(value=value, n=usage.calls, kind="usage")
    return metrics
