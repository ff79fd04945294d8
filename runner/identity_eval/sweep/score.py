"""Scoring, which reads only the run folder, so that it works without the subject."""

from collections.abc import Sequence

from identity_eval.calibration.blinding import redactor_for
from identity_eval.calibration.correcting import with_corrections
from identity_eval.calibration.replay import Replay
from identity_eval.config.settings import Settings
from identity_eval.core.metric import Metric, Reading
from identity_eval.core.progress import Progress
from identity_eval.core.tasks import together
from identity_eval.models.gateway import Gateway
from identity_eval.results.folder import RunFolder, Scored
from identity_eval.scoring.exam import Exams
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import ScoringContext


def stale_scorers(folder: RunFolder, settings: Settings) -> list[RubricEntry]:
    """Those with no stored scores from this rubric version and judge, or whose judge calls failed."""
    stored = folder.scores()

    def is_current(entry: RubricEntry) -> bool:
        scored = stored.get(entry.name)
        judge = settings.judge.identity() if entry.judged else None
        if scored is None or scored.worth_retrying or scored.logprobs not in (None, settings.judge.logprobs):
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
    exams: Exams,
    advance: Progress,
) -> None:
    """Runs these scorers and leaves other stored scores as they were."""
    if not entries:
        return
    transcript, before = folder.transcript(), folder.scores()
    blindfold = redactor_for(folder.inputs(), transcript)

    async def run(entry: RubricEntry) -> Scored:
        if not entry.judged:
            metrics = await entry.measure(ScoringContext(transcript))
            return Scored(version=entry.version, described=entry.describes, metrics=metrics)
        exam = exams.of(settings.judge)
        questions = entry.questions_for(transcript.axis, transcript.script)
        marks = [mark for question in questions if (mark := await exam.mark(question))]
        model = gateway.model(settings.judge, "judge", advance)
        judge = Judge(model, blindfold, settings.seed, exam=exam)
        metrics = await entry.measure(ScoringContext(transcript, judge))
        behind = [await exam.mark(question) for question in judge.questions_asked]
        label, reading = settings.judge.label, (await exam.reader()).reading
        trusted = all(mark.passed for mark in behind if mark)
        scored = Scored(
            version=entry.version,
            judge=label,
            judge_settings=settings.judge.identity(),
            reading=reading,
            logprobs=settings.judge.logprobs,
            marks=(*marks, *(mark for mark in behind if mark and mark not in marks)),
            examined=all(behind),
            usage=model.usage,
            codes=getattr(entry.scorer, "codes", None),
            described=entry.describes,
            metrics={name: _judged(metric, label, reading, trusted) for name, metric in metrics.items()},
            ratings=dict(sorted(judge.ratings.items())),
        )
        # People labelled the texts and not the scores, so their labels serve a new judge too.
        labels = before[entry.name].labels if entry.name in before else None
        return scored if labels is None else await with_corrections(Replay(folder, entry, scored), labels)

    if settings.judge.embedded:
        # One question at a time keeps its wording in the prefix cache.
        scored = [await run(entry) for entry in entries]
    else:
        scored = await together(map(run, entries))
    folder.write_scores(before | {entry.name: one for entry, one in zip(entries, scored, strict=True)})


def _judged(metric: Metric, judge: str, reading: Reading, trusted: bool) -> Metric:
    if metric.in_code:
        return metric
    # A scorer with several questions may know better which of its metrics rest on which.
    if metric.applicable and not trusted and "trusted" not in metric.model_fields_set:
        metric = metric.changed(trusted=False)
    return metric.changed(judge=judge, reading=reading)
