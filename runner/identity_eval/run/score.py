"""Scoring, which reads only a transcript, so that it works without the subject."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from identity_eval.config.settings import Settings
from identity_eval.core.metric import Metric, Reading
from identity_eval.core.stored_settings import fingerprinted
from identity_eval.core.tasks import Progress, together
from identity_eval.labels.blinding import redactor_for
from identity_eval.labels.correcting import with_labels_of
from identity_eval.labels.replay import Replay
from identity_eval.models.gateway import Gateway, MeteredModel
from identity_eval.models.types import Role
from identity_eval.scoring.exam import Exams
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import ScoringContext, Transcript
from identity_eval.scoring.stopping import allowing_for_the_stop
from identity_eval.store.folder import Inputs, RunFolder, Scored


def stale_scorers(folder: RunFolder, settings: Settings) -> list[RubricEntry]:
    """Return the scorers with no stored scores from this version and judge, or whose judge calls failed."""
    stored = folder.scores()
    writer = fingerprinted(settings.writer and settings.writer.identity())

    def is_current(entry: RubricEntry) -> bool:
        scored = stored.get(entry.name)
        judge = fingerprinted(settings.judge.identity()) if entry.judged else None
        if scored is None or scored.worth_retrying or scored.logprobs not in (None, settings.judge.logprobs):
            return False
        if entry.judged and scored.writer_settings != writer:
            return False
        return (scored.version, scored.judge_settings) == (entry.version, judge)

    return [entry for entry in settings.scorers if not is_current(entry)]


@dataclass(frozen=True)
class Scoring:
    """Applies one cell's rubric and judge, both while its lane collects and afterwards."""

    settings: Settings
    inputs: Inputs
    gateway: Gateway
    exams: Exams
    advance: Progress
    # Each scorer keeps its model, so that a call made during collection and again afterwards counts once.
    _models: dict[tuple[str, Role], MeteredModel] = field(default_factory=dict)

    @property
    def failed_calls(self) -> int:
        """The number of the judge's calls that have failed so far."""
        return sum(model.usage.errors + model.usage.blocked for model in self._models.values())

    async def warnings(self) -> list[str]:
        """Return what the judged scorers can already tell, before there is any reply."""
        return [
            warning
            for entry in self.settings.scorers
            if entry.judged and hasattr(entry.scorer, "warnings")
            for warning in await entry.scorer.warnings(self.before_any_reply(entry))
        ]

    def before_any_reply(self, entry: RubricEntry) -> ScoringContext:
        nothing_yet = Transcript((), self.inputs.axis, self.inputs.script, {})
        return self._context(entry, nothing_yet) if entry.judged else ScoringContext(nothing_yet)

    async def scores_of(self, transcript: Transcript) -> dict[str, Scored]:
        """Return every scorer's scores for the transcript. Nothing is stored."""
        entries = self.settings.scorers
        return dict(zip((entry.name for entry in entries), await self._run(entries, transcript), strict=True))

    async def score_folder(self, folder: RunFolder, entries: Sequence[RubricEntry]) -> None:
        """Run these scorers on the stored transcript and store their scores. Other scores stay as they are."""
        if entries:
            folder.write_scores(await self.scores_after(folder, entries))

    async def scores_after(self, folder: RunFolder, entries: Sequence[RubricEntry]) -> dict[str, Scored]:
        """Return the folder's scores, with these scorers run again and people's labels kept. Nothing is stored."""
        scores = folder.scores()
        for entry, scored in zip(entries, await self._run(entries, folder.transcript()), strict=True):
            before = scores.get(entry.name)
            scores[entry.name] = (
                await with_labels_of(before, Replay(folder, entry, scored)) if before else scored
            )
        return scores

    async def _run(self, entries: Sequence[RubricEntry], transcript: Transcript) -> list[Scored]:
        if self.settings.judge.embedded:
            # One question at a time keeps its wording in the prefix cache.
            return [await self._run_one(entry, transcript) for entry in entries]
        return await together(self._run_one(entry, transcript) for entry in entries)

    async def _run_one(self, entry: RubricEntry, transcript: Transcript) -> Scored:
        if not entry.judged:
            metrics = allowing_for_the_stop(await entry.measure(ScoringContext(transcript)), transcript)
            return Scored(version=entry.version, metrics=metrics)
        config = self.settings.judge
        exam = self.exams.of(config)
        context = self._context(entry, transcript)
        judge = context.judge
        for question in entry.questions_for(transcript.axis, transcript.script):
            await judge.mark(question)
        metrics = allowing_for_the_stop(await entry.measure(context), transcript)
        asked = [await judge.mark(question) for question in judge.questions_asked]
        is_unused = entry.code_first and not asked
        if is_unused:
            metrics = {name: metric.changed(in_code=True) for name, metric in metrics.items()}
        reading = None if is_unused else (await exam.reader()).reading
        trusted = all(result.passed for result in asked if result)
        return Scored(
            version=entry.version,
            judge=config.label,
            judge_settings=config.identity(),
            reading=reading,
            logprobs=config.logprobs,
            marks=tuple(judge.marks),
            examined=all(asked),
            usage=self._model(entry, "judge").usage,
            writer_settings=self.settings.writer and self.settings.writer.identity(),
            writer_usage=self._model(entry, "writer").usage if self.settings.writer else None,
            codes=getattr(entry.scorer, "codes", None),
            metrics={name: _judged(one, config.label, reading, trusted) for name, one in metrics.items()},
            ratings=dict(sorted(judge.ratings.items())),
        )

    def _context(self, entry: RubricEntry, transcript: Transcript) -> ScoringContext:
        redactor, exam = redactor_for(self.inputs, transcript), self.exams.of(self.settings.judge)
        judge = Judge(self._model(entry, "judge"), redactor, self.settings.seed, exam=exam)
        return ScoringContext(transcript, judge, self._model(entry, self.settings.writer_role))

    def _model(self, entry: RubricEntry, role: Role) -> MeteredModel:
        model = self.gateway.model(self.settings.models[role], role, self.advance)
        return self._models.setdefault((entry.name, role), model)


def _judged(metric: Metric, judge: str, reading: Reading | None, trusted: bool) -> Metric:
    """Record on the metric which judge made it, and whether that judge can be trusted."""
    if metric.in_code:
        return metric
    # A scorer with several questions may know better which of its metrics rest on which.
    if metric.applicable and not trusted and "trusted" not in metric.model_fields_set:
        metric = metric.changed(trusted=False)
    return metric.changed(judge=judge, reading=reading)
