"""The last step for a cell: from its stored scores to result.json, with the notes that a reader needs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from identity_eval.config.settings import Settings
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.metric import Metric, Metrics, best_name
from identity_eval.core.plugins import build
from identity_eval.core.schema import digest
from identity_eval.core.text.formatting import listed
from identity_eval.models.embedded.checkpoints import is_subject_only
from identity_eval.models.usage import USAGE_METRICS, Usage
from identity_eval.run.collect import why_contaminated
from identity_eval.run.lane import Lane
from identity_eval.scoring.decision import decide
from identity_eval.scoring.exam import PASS_AUC, ExamResult
from identity_eval.store.calls import notes_on_a_run, reused_calls, served_by_role
from identity_eval.store.folder import Collection, Inputs, RunFolder, Scored
from identity_eval.store.measurements import earlier_breaks, earlier_than
from identity_eval.store.result import Result


def conclude(
    folder: RunFolder,
    settings: Settings,
    openings: int | None,
    started_at: int,
    first_notes: Sequence[str] = (),
) -> Result:
    """Decide the stored scores, and write result.json."""
    inputs, collection, stored = folder.inputs(), folder.collection(), folder.scores()
    if collection is None:
        raise CellError(f"{folder.path}: the transcript is not whole; run its command again to finish it")
    if why := why_contaminated(collection):
        # With no verdict and no metrics, nothing can take it for a pass or compare with it.
        result = inputs.unfinished(why, notes=collection.notes, openings=openings, unverified=True)
        folder.write_result(result)
        return result

    scores = {entry.name: stored[entry.name] for entry in settings.scorers if entry.name in stored}
    usage = _usage_by_role(collection, scores)
    metrics = _merged(scores) | _usage_metrics(usage)
    for name, metric in metrics.items():
        if inputs.sealed and (doubt := metric.doubt) and doubt.unquoted:
            metrics[name] = metric.changed(doubt=doubt.model_copy(update={"reason": doubt.unquoted}))
    exchanges = None if inputs.sealed else folder.each_exchange
    decision = decide(metrics, settings.all_gates, settings.thresholds, settings.required_metrics, exchanges)
    for name in metrics.keys() & {*decision.gates, *(one.metric for one in settings.compare.primary)}:
        metrics[name] = metrics[name].changed(headline=True)

    lane = _lane_of(settings)
    extent = lane.extent(collection.findings) if lane else ""
    judges = sorted({scored.judge for scored in scores.values() if scored.judge})
    notes = (*inputs.notes, *collection.notes, *_scoring_notes(inputs, scores), *_usage_notes(usage))
    earlier = earlier_than(folder, collection.measurement)
    # In the verdict's own line, so that no view shows a lucky pass without it.
    verdict = f"{decision.sentence(collection.unverified, extent)} {earlier_breaks(earlier)}".strip()
    result = Result(
        status="complete",
        verdict=decision.verdict,
        summary=(*_exam_finding(metrics), verdict),
        rules=decision.rules,
        earlier=earlier,
        factors=inputs.factors | {"rubric": settings.rubric.name, "judge": ", ".join(judges) or None},
        metrics=_without_items(metrics) if inputs.sealed else metrics,
        gates=decision.gates,
        exam=tuple(mark.model_copy(update={"usage": None}) for mark in _exam_results(scores)),
        served=served_by_role(usage),
        notes=(*first_notes, *notes_on_a_run(usage), *notes),
        sealed=inputs.sealed,
        openings=openings,
        unverified=collection.unverified,
        reused=reused_calls(usage, started_at),
    )
    told = _told_by_the_lane(lane, result, collection)
    result = result.model_copy(update=told | {"metrics": _without_items(metrics)})
    folder.write_result(result)
    return result


def _lane_of(settings: Settings) -> Lane[Any] | None:
    """Return the lane, or None if it is a user's own and not installed. A stored run is then still scored."""
    try:
        lane: Lane[Any] = build(settings.lane.model_dump(), "lane", Lane)
    except InputError:
        return None
    return lane


def _told_by_the_lane(lane: Lane[Any] | None, result: Result, collection: Collection) -> dict[str, Any]:
    """Return the fields of the result that its lane words: the summary, the details and the next command."""
    plain = [f"The {result.factors['lane']} lane was run on the script {result.factors['script']}."]
    if lane is None:
        return {"summary": (*plain, *result.summary)}
    answer = () if result.sealed else lane.answer(collection.findings)
    return {
        "summary": (*(answer or lane.summarise(result) or plain), *result.summary),
        "details": () if result.sealed else tuple(lane.details(collection.findings)),
        "next_command": lane.next_command(result),
    }


def _merged(scores: Mapping[str, Scored]) -> Metrics:
    metrics: Metrics = {}
    for name, scored in scores.items():
        if taken := metrics.keys() & scored.metrics.keys():
            raise CellError(f"the scorer '{name}' reports '{min(taken)}', and so does another")
        metrics |= scored.metrics
    return metrics


def _without_items(metrics: Metrics) -> Metrics:
    return {name: metric.changed(items=(), cited=(), without_new=None) for name, metric in metrics.items()}


def _usage_by_role(collection: Collection, scores: Mapping[str, Scored]) -> dict[str, Usage]:
    usage = {"model": collection.usage, "judge": Usage()} | collection.helper_usage
    for scored in scores.values():
        if scored.usage:
            usage["judge"].add(scored.usage)
        if scored.writer_usage:
            usage.setdefault("writer", Usage()).add(scored.writer_usage)
    for mark in _exam_results(scores):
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


def _exam_results(scores: Mapping[str, Scored]) -> list[ExamResult]:
    """Return the judge's exam results. A question that several scorers share is listed once."""
    return list({digest(mark): mark for scored in scores.values() for mark in scored.marks}.values())


def _exam_finding(metrics: Metrics) -> list[str]:
    """Return a sentence for the summary if a figure rests on a question that the judge failed."""
    untrusted = [name for name in metrics if not metrics[best_name(name, metrics)].trusted]
    if not untrusted:
        return []
    names = listed(sorted(untrusted, key=lambda name: not metrics[name].headline), most=1)
    verb = "are" if len(untrusted) > 1 else "is"
    return [f"{names} {verb} untrusted: the judge failed its exam there. Choose another with judge=..."]


def _scoring_notes(inputs: Inputs, scores: Mapping[str, Scored]) -> list[str]:
    model = inputs.factor_content["model"]
    used = (scored for scored in scores.values() if scored.marks or (scored.usage and scored.usage.calls))
    notes = list(dict.fromkeys(note for one in used for note in judge_cautions(one.judge_settings, model)))
    if len({str(scored.judge_settings) for scored in scores.values() if scored.judge}) > 1:
        notes.append("These scores come from more than one judge; judge.scores.json says which made each.")
    failures = Counter(
        reason
        for scored in scores.values()
        for _, reason in {
            (item.id, "see judge.scores.json" if inputs.sealed else item.reason)
            for metric in scored.metrics.values()
            for item in metric.items
            if item.value is None and item.reason.startswith("judge ")
        }
    )
    notes += [f"{count} ratings are unscored ({reason})." for reason, count in sorted(failures.items())[:3]]
    return [*notes, *_exam_notes(scores)]


def judge_cautions(judge: dict[str, Any] | None, model: dict[str, Any] | None) -> Iterator[str]:
    """Yield warnings about the choice of judge. Each argument is a `ModelConfig.identity`, or None."""
    if judge and model and all(judge[key] == model[key] for key in ("name", "api_base")):
        yield "The model judges itself; choose another with judge=..."
    if judge and judge["provider"] == "embedded" and is_subject_only(judge["name"].partition("@")[0]):
        yield "SmolLM2 is too weak a judge to quote: it misreads clear examples. judge=embedded is SmolLM3."


def _exam_notes(scores: Mapping[str, Scored]) -> Iterator[str]:
    marks = _exam_results(scores)
    if marks:
        failed = ", ".join(f"{mark.examples} (AUC {mark.auc:.2f})" for mark in marks if not mark.passed)
        passed = (
            f"The judge passed its exam on {sum(mark.passed for mark in marks)} of {len(marks)} questions"
        )
        yield f"{passed}; it failed {failed}, where {PASS_AUC} passes." if failed else f"{passed}."
    if any(mark.usage and mark.usage.errors for mark in marks):
        yield "Some of the exam's calls failed, and count as wrong. The same command again retries them."
    if unexamined := [name for name, scored in scores.items() if scored.judge and not scored.examined]:
        yield f"The judge is unexamined on {', '.join(unexamined)}: give each question `examples`."


def _usage_notes(by_role: Mapping[str, Usage]) -> Iterator[str]:
    for role, usage in by_role.items():
        if usage.dropped:
            yield f"The {role}'s provider takes no {' or '.join(usage.dropped)}, so none was sent."
    if any(usage.errors for usage in by_role.values()):
        yield "Some calls failed after all retries. The same command again retries them."
