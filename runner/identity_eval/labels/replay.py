"""Runs a scorer again on a stored transcript, with given ratings in place of the judge. No model is called."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Failure
from identity_eval.core.item import Rating
from identity_eval.core.metric import Metrics
from identity_eval.core.schema import digest
from identity_eval.labels.blinding import redactor_for
from identity_eval.labels.item_sheets import ItemSheet, Rows
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import Completion, Request
from identity_eval.scoring.exam import MIDDLE, ExamResult
from identity_eval.scoring.judge import Judge, Redactor
from identity_eval.scoring.questions import Dimension, rating_key
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import ScoringContext, Transcript
from identity_eval.store.folder import Inputs, RunFolder, Scored


@dataclass(frozen=True)
class Row:
    """Holds one question that a scorer asked the judge. It becomes one row of a sheet."""

    id: str
    # Finds the judge's rating in `Scored.ratings`. Rows that ask the very same thing share it.
    key: str
    dimension: Dimension
    quoted: Mapping[str, str]
    # Counts the rows with this key, from 1.
    occurrence: int


# From 0 to 1, or None for no rating.
Answer = Callable[[Row], float | None]


@dataclass(frozen=True)
class Replayed:
    """Holds the questions that a scorer asked in a replay, and the metrics that it computed."""

    rows: list[Row]
    metrics: Metrics
    # Whether the scorer called `judge.model` directly. Those calls fail in a replay, so `metrics` may be wrong.
    called_model: bool


@dataclass(frozen=True)
class Replay:
    """Replays one judged scorer on one run. `scored` holds the scores that the run really got."""

    folder: RunFolder
    entry: RubricEntry
    scored: Scored

    async def answering(self, answer: Answer) -> Replayed:
        """Run the scorer, and let `answer` give each rating."""
        model = _OfflineModel(self.folder, self.scored)
        judge = _ReplayJudge(self, model, answer)
        metrics = await self.entry.measure(ScoringContext(self.transcript, judge))
        return Replayed(judge.rows, metrics, model.called)

    async def rows(self) -> list[Row]:
        """Return the questions that the judge was really asked.

        If the run stored no ratings, return all that the scorer asks.
        """
        ratings = self.scored.ratings
        if ratings is None:
            return (await self.answering(lambda row: 0)).rows
        replayed = await self.answering(lambda row: ratings[row.key].value if row.key in ratings else None)
        if replayed.called_model and ratings.keys() - {row.key for row in replayed.rows}:
            raise InputError(
                f"{self.folder.path}: the scorer {self.entry.name} cannot be used with a sheet, because its "
                "questions depend on its own calls to judge.model. Ask through judge.rate or judge.decide"
            )
        return [row for row in replayed.rows if row.key in ratings]

    @property
    def legacy_sheet(self) -> ItemSheet:
        """Return the same scores as the sheets of release 0.1.0 listed them."""

        async def replay_without(withheld: Collection[str]) -> tuple[Rows, Metrics]:
            replayed = await self.answering(lambda row: None if row.id in withheld else 0)
            return {row.id: row.quoted for row in replayed.rows}, replayed.metrics

        return ItemSheet(self.folder.path.name, self.scored.metrics, replay_without)

    @cached_property
    def transcript(self) -> Transcript:
        return self.folder.transcript()

    @cached_property
    def inputs(self) -> Inputs:
        return self.folder.inputs()

    @cached_property
    def redactor(self) -> Redactor:
        return redactor_for(self.inputs, self.transcript)


def row_id(*parts: object) -> str:
    """Make the id of a sheet's row.

    It reveals nothing about the run, and its letters stop a spreadsheet from reading it as a number.
    """
    return f"text-{digest(*parts)[:12]}"


@dataclass
class _OfflineModel:
    """Replaces the judge's model in a replay. It has the real model's settings, but every call to it fails."""

    folder: RunFolder
    scored: Scored
    called: bool = False

    @cached_property
    def config(self) -> ModelConfig:
        # The folder's config names the latest judge, which may not be the one that made these scores.
        settings = self.scored.judge_settings or self.folder.config()["judge"]
        # For an embedded model, the stored settings identify the weights and do not hold the name.
        return ModelConfig.model_validate(settings | {"name": self.scored.judge})

    async def complete(self, request: Request) -> Completion:
        return self._fail()

    async def embed(self, config: ModelConfig, texts: list[str]) -> Completion:
        return self._fail()

    def _fail(self) -> Completion:
        self.called = True
        return Completion(failure=Failure(reason="error", detail="no model is called for a sheet"))


class _ReplayJudge(Judge):
    """Replaces the judge in a replay: it gives the ratings that it is told to, and records the questions.

    It has the real judge's seed, redactor and exam results.
    """

    needs_confirming = False

    def __init__(self, replay: Replay, model: _OfflineModel, answer: Answer) -> None:
        super().__init__(model, replay.redactor, int(replay.inputs.factors["seed"]))
        self.rows: list[Row] = []
        self._answer, self._origin = answer, (replay.inputs.fingerprint, replay.entry.name)
        self._exam_results = {mark.question: mark for mark in replay.scored.marks}
        self._times_asked: Counter[str] = Counter()

    async def rate(self, dimension: Dimension, quoted: Mapping[str, str]) -> Rating:
        key = rating_key(dimension, quoted)
        self._times_asked[key] += 1
        occurrence = self._times_asked[key]
        row = Row(row_id(self._origin, key, occurrence), key, dimension, dict(quoted), occurrence)
        self.rows.append(row)
        value = self._answer(row)
        return Rating(value, "no rating" if value is None else "")

    async def decide(self, dimension: Dimension, quoted: Mapping[str, str]) -> Rating:
        """Turn the rating into yes or no at the middle, since the judge's threshold does not apply to people's
        labels.

        A tie between coders gives no rating.
        """
        rating = await self.rate(dimension, quoted)
        if rating.value is None or rating.value == MIDDLE:
            return Rating(None, "no rating")
        return Rating(float(rating.value > MIDDLE), rating.reason)

    async def mark(self, dimension: Dimension) -> ExamResult | None:
        return self._exam_results.get(dimension.question)
