"""Scoring, which reads only the run folder, so that it works without the subject."""

from collections.abc import Callable, Sequence

from identity_eval.calibration.blinding import blindfold_for
from identity_eval.config.settings import Settings
from identity_eval.core.tasks import together
from identity_eval.models.gateway import Gateway
from identity_eval.results.folder import RunFolder, Scored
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
