"""Scoring and gating: both read only the run folder, so they work without the subject."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from identity_eval.calibration.blinding import blindfold_for
from identity_eval.config.settings import Settings
from identity_eval.core.errors import CellError
from identity_eval.core.metric import Metric, Metrics
from identity_eval.core.tasks import together
from identity_eval.core.usage import Usage
from identity_eval.models.embedded.weights import is_checkpoint
from identity_eval.models.gateway import Gateway
from identity_eval.results.folder import Collection, Inputs, RunFolder, Scored
from identity_eval.results.result import Result
from identity_eval.scoring.gates import apply_gates
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import ScoringContext


def stale_scorers(folder: RunFolder, settings: Settings) -> list[RubricEntry]:
    """Those with no stored scores from this rubric version and judge, or whose judge calls failed."""
    stored = folder.scores()

    def is_current(entry: RubricEntry) -> bool:
        scored = stored.get(entry.name)
        judge = settings.judge.identity() if entry.judged else None
        if scored is None or (scored.usage and scored.usage.worth_retrying):
            return False
        # Costs no call, and gives the first release's scores their meanings.
        if entry.describes and not scored.described and not entry.judged:
            return False
        return (scored.version, scored.judge_settings) == (entry.version, judge)

    return [entry for entry in settings.scorers if not is_current(entry)]


async def score(
    folder: RunFolder,
    settings: Settings,
    entries: Sequence[RubricEntry],
    gateway: Gateway,
    advance: Callable[[], object],
) -> None:
    """Runs these scorers and leaves other stored scores as they were."""
    if not entries:
        return
    transcript = folder.transcript()
    blindfold = blindfold_for(folder.inputs(), transcript)

    async def run(entry: RubricEntry) -> Scored:
        if not entry.judged:
            metrics = await entry.measure(ScoringContext(transcript))
            return Scored(version=entry.version, described=entry.describes, metrics=metrics)
        model = gateway.model(settings.judge, "judge", advance)
        metrics = await entry.measure(ScoringContext(transcript, Judge(model, blindfold, settings.seed)))
        label = settings.judge.label
        return Scored(
            version=entry.version,
            judge=label,
            judge_settings=settings.judge.identity(),
            usage=model.usage,
            codes=getattr(entry.scorer, "codes", None),
            described=entry.describes,
            metrics={name: m if m.in_code else m.changed(judge=label) for name, m in metrics.items()},
        )

    if settings.judge.embedded:
        # One question at a time keeps its wording in the prefix cache.
        scored = [await run(entry) for entry in entries]
    else:
        scored = await together(map(run, entries))
    folder.write_scores(
        folder.scores() | {entry.name: one for entry, one in zip(entries, scored, strict=True)}
    )


def conclude(folder: RunFolder, settings: Settings, openings: int | None) -> Result:
    """Gates the stored scores and writes result.json."""
    inputs, collection, stored = folder.inputs(), folder.collection(), folder.scores()
    if collection is None:
        raise CellError(f"{folder.path}: the transcript is not whole; run its command again to finish it")
    scores = {entry.name: stored[entry.name] for entry in settings.scorers if entry.name in stored}
    metrics: Metrics = {}
    for name, scored in scores.items():
        if taken := metrics.keys() & scored.metrics.keys():
            raise CellError(f"the scorer '{name}' reports '{min(taken)}', and so does another")
        metrics |= scored.metrics
    judge_usage = _sum(scored.usage for scored in scores.values() if scored.usage)
    metrics |= _usage_metrics("usage", collection.usage) | _usage_metrics("usage/judge", judge_usage)
    verdict, gates = apply_gates(
        settings.all_gates, metrics, settings.thresholds, required=[gate.metric for gate in settings.gates]
    )
    judges = sorted({scored.judge for scored in scores.values() if scored.judge})
    result = Result(
        status="complete",
        verdict=verdict,
        factors=inputs.factors | {"rubric": settings.rubric.name, "judge": ", ".join(judges) or None},
        metrics={name: metric.model_copy(update={"items": ()}) for name, metric in metrics.items()},
        gates=gates,
        notes=(*inputs.notes, *collection.notes, *_notes(inputs, collection, scores, judge_usage)),
        sealed=inputs.sealed,
        openings=openings,
        unverified=collection.unverified,
    )
    folder.write_result(result)
    return result


def judge_cautions(judge: dict[str, Any] | None, model: dict[str, Any] | None) -> Iterator[str]:
    """Takes each as its `ModelConfig.identity`, or None where the cell has none."""
    if judge and model and all(judge[key] == model[key] for key in ("name", "api_base")):
        yield "The model judges itself; choose another with judge=..."
    if judge and judge["provider"] == "embedded" and is_checkpoint(judge["name"].partition("@")[0]):
        yield (
            "SmolLM2 is too weak a judge to quote: it misreads clear examples. "
            "Check a judge with `identity-eval calibrate examples --rubric NAME judge=...`."
        )


def _sum(usages: Iterable[Usage]) -> Usage:
    total = Usage()
    for usage in usages:
        total.add(usage)
    return total


def _usage_metrics(prefix: str, usage: Usage) -> Metrics:
    if not usage.calls:
        return {}
    values = usage.model_dump(include={"calls", "tokens_in", "tokens_out", "cost_usd"})
    values["latency_s"] = usage.seconds / usage.calls
    return {
        f"{prefix}/{name}": Metric(value=value, n=usage.calls, kind="usage") for name, value in values.items()
    }


def _notes(
    inputs: Inputs, collection: Collection, scores: dict[str, Scored], judge_usage: Usage
) -> list[str]:
    model = inputs.factor_content["model"]
    notes = list(dict.fromkeys(n for s in scores.values() for n in judge_cautions(s.judge_settings, model)))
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
    for role, usage in (("model", collection.usage), ("judge", judge_usage)):
        if usage.dropped:
            notes.append(f"The {role}'s provider takes no {' or '.join(usage.dropped)}, so none was sent.")
    if collection.usage.errors or judge_usage.errors:
        notes.append("Some calls failed after all retries. The same command again retries only those.")
    return notes
