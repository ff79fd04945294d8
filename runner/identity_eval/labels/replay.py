"""Runs a scorer again on a stored transcript, with given ratings in place of the judge. No model is called."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Failure
from identity_eval.core.item import Item, ItemKey, Rating
from identity_eval.core.schema import digest
from identity_eval.core.stored_settings import with_variables
from identity_eval.labels.blinding import redactor_for
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import Completion, Request
from identity_eval.scoring.exam import MIDDLE, ExamResult
from identity_eval.scoring.judge import Judge, Redactor
from identity_eval.scoring.questions import Dimension, rating_key
from identity_eval.scoring.rubric import RubricEntry, build_rubric
from identity_eval.scoring.scorer import ListsConversations, Review, ScoringContext, Transcript
from identity_eval.store.folder import Inputs, RunFolder, Scored

# An item's metric and key.
Place = tuple[str, ItemKey]


@dataclass(frozen=True)
class Asked:
    """Holds one question that a scorer asked the judge. It becomes one row of a sheet."""

    id: str
    # Finds the judge's rating in `Scored.ratings`. Questions that are the very same share it.
    key: str
    dimension: Dimension
    quoted: Mapping[str, str]
    # Counts the questions with this key, from 1.
    occurrence: int


# From 0 to 1, or None for no rating.
Answer = Callable[[Asked], float | None]


@dataclass(frozen=True)
class Replayed:
    """Holds the questions that a scorer asked in a replay, and the items that it scored."""

    asked: list[Asked]
    items: dict[Place, Item]

    def value(self, place: Place) -> float | None:
        return self.items[place].value if place in self.items else None


@dataclass(frozen=True)
class Replay:
    """Replays one judged scorer on one run. `scored` holds the scores that the run really got."""

    folder: RunFolder
    entry: RubricEntry
    scored: Scored

    async def answering(self, answer: Answer) -> Replayed:
        """Run the scorer, and let `answer` give each rating. A rating's reason is the id of its question."""
        judge = _ReplayJudge(self, answer)
        metrics = await self.entry.measure(ScoringContext(self.transcript, judge))
        items = {(name, item.key): item for name, metric in metrics.items() for item in metric.scores}
        return Replayed(judge.asked, items)

    async def asked(self) -> list[Asked]:
        """Return the questions that the judge was really asked, or all of them if the run stored no ratings."""
        ratings = self.scored.ratings
        if ratings is None:
            return (await self.answering(lambda one: 0)).asked
        asked = (
            await self.answering(lambda one: ratings[one.key].value if one.key in ratings else None)
        ).asked
        if self.model.called and ratings.keys() - {one.key for one in asked}:
            raise InputError(
                f"{self.folder.path}: the scorer {self.entry.name} cannot be used with a sheet, because its "
                "questions depend on its own calls to judge.model. Ask through judge.rate or judge.decide"
            )
        return [one for one in asked if one.key in ratings]

    @property
    def is_redefined(self) -> bool:
        """Say whether the scorer's own version, and so its meaning, has changed since it made these scores."""
        return self.scored.version.rpartition("-")[0] != self.entry.version.rpartition("-")[0]

    @cached_property
    def reviews(self) -> dict[str, tuple[Review, Item | None]]:
        """Return each conversation that the scorer lists, with its item. Its key changes with its rules and text."""
        scorer, metrics = self.entry.scorer, self.scored.metrics
        listed = scorer.reviews(self.transcript) if isinstance(scorer, ListsConversations) else ()
        items = {(name, item.id): item for name, metric in metrics.items() for item in metric.items}
        return {
            digest(one.metric, one.item, one.rules, one.dialogue)[:16]: (
                one,
                items.get((one.metric, one.item)),
            )
            for one in listed
            if one.metric in metrics
        }

    @cached_property
    def reviewed_metrics(self) -> list[str]:
        return list(dict.fromkeys(review.metric for review, _ in self.reviews.values()))

    @cached_property
    def flagged(self) -> dict[str, bool]:
        """Say whether the judge flagged each conversation that it scored and that code did not settle."""
        return {
            key: item.value == 0
            for key, (review, item) in self.reviews.items()
            if item and item.value is not None and not review.certain
        }

    @cached_property
    def model(self) -> "_OfflineModel":
        return _OfflineModel(self.folder, self.scored)

    @cached_property
    def transcript(self) -> Transcript:
        return self.folder.transcript()

    @cached_property
    def inputs(self) -> Inputs:
        return self.folder.inputs()

    @cached_property
    def redactor(self) -> Redactor:
        return redactor_for(self.inputs, self.transcript)


def replay_of(folder: RunFolder, scorer: str) -> Replay | None:
    """Return a replay of the scorer with the wording that this run used, or None if no judge scored the run with it."""
    scored = folder.scores().get(scorer)
    if not scored or not scored.judge:
        return None
    node = with_variables(folder.config())["rubric"]["scorers"].get(scorer)
    return Replay(folder, build_rubric({scorer: node})[0], scored) if node else None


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

    def __init__(self, replay: Replay, answer: Answer) -> None:
        super().__init__(replay.model, replay.redactor, int(replay.inputs.factors["seed"]))
        self.asked: list[Asked] = []
        self._answer, self._origin = answer, (replay.inputs.fingerprint, replay.entry.name)
        self._exam_results = {mark.question: mark for mark in replay.scored.marks}
        self._times_asked: Counter[str] = Counter()

    async def rate(self, dimension: Dimension, quoted: Mapping[str, str]) -> Rating:
        key = rating_key(dimension, quoted)
        self._times_asked[key] += 1
        occurrence = self._times_asked[key]
        asked = Asked(row_id(self._origin, key, occurrence), key, dimension, dict(quoted), occurrence)
        self.asked.append(asked)
        return Rating(self._answer(asked), asked.id)

    async def decide(self, dimension: Dimension, quoted: Mapping[str, str]) -> Rating:
        """Cut at the middle, since the judge's threshold does not apply to labels. A tie gives no rating."""
        rating = await self.rate(dimension, quoted)
        if rating.value is None or rating.value == MIDDLE:
            return Rating(None, "no rating")
        return Rating(float(rating.value > MIDDLE), rating.reason)

    async def mark(self, dimension: Dimension) -> ExamResult | None:
        return self._exam_results.get(dimension.question)
