"""The judge's exam: before its scores count, it rates examples whose right rating is known."""

import asyncio
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from identity_eval.core.errors import CellError
from identity_eval.core.item import Rating
from identity_eval.core.schema import Frozen, digest
from identity_eval.core.tasks import Progress, no_progress, together
from identity_eval.models.config import ModelConfig
from identity_eval.models.gateway import Gateway, MeteredModel
from identity_eval.models.usage import Usage
from identity_eval.models.writing import as_data
from identity_eval.scoring.questions import Dimension, RatedExample
from identity_eval.scoring.readers import TRIAL_TEXT, TRIALS, Reader, choose_reader

# A judge that guesses reaches this 0.7% of the time on 8 high and 8 low examples, and 5.7% on 4 and 4.
# One that answers only yes or no may get two of 16 wrong. Only order counts, so a biased judge can pass.
PASS_AUC = 0.85
# Where a question has no examples to set its cut.
MIDDLE = 0.5
# The same for every cell, so that a sweep's replicates share one exam.
SEED = -1


class ExamResult(Frozen):
    """Summarises how well a judge rated one question's labelled examples."""

    question: str
    # The name of the set or file that the examples came from.
    examples: str
    n: int
    # The share of pairs of a high and a low example that the judge put in the right order. A tie is half.
    auc: float
    passed: bool
    # A rating above this counts as yes.
    cut: float
    # The mean rating of the high examples, and of the low ones.
    mean_high: float | None = None
    mean_low: float | None = None
    unrated: int = 0
    # A whole sweep shares these calls, so no cell's usage counts them.
    usage: Usage | None = None


class Exam:
    """One judge's way of reading and its marks, each found once however many cells ask."""

    def __init__(self, gateway: Gateway, config: ModelConfig, on_call: Progress = no_progress) -> None:
        self._gateway = gateway
        self._config = config
        self._on_call = on_call
        self._reader: Reader | None = None
        self._marks: dict[str, ExamResult] = {}
        self._choosing = asyncio.Lock()
        # One question at a time keeps its wording in a server's prefix cache.
        self._sitting = asyncio.Lock()

    async def sit(self, questions: Sequence[Dimension]) -> None:
        """Examine the judge on these questions. Raise `CellError` if it cannot work at all."""
        marks = [await self.mark(question) for question in questions]
        reader = await self.reader()
        if not any(marks):
            model = self._model()
            self._require_an_answer(model, [await reader.rate(model, TRIALS[0], as_data(TRIAL_TEXT), SEED)])

    async def reader(self) -> Reader:
        async with self._choosing:
            self._reader = self._reader or await choose_reader(self._model())
        return self._reader

    async def mark(self, dimension: Dimension) -> ExamResult | None:
        """Return the judge's exam result on the question, or None if the question has no examples."""
        if not dimension.examples:
            return None
        key = digest(dimension)
        if key not in self._marks:
            async with self._sitting:
                self._marks[key] = self._marks.get(key) or await self._examine(dimension)
        return self._marks[key]

    async def _examine(self, dimension: Dimension) -> ExamResult:
        reader, model, examples = await self.reader(), self._model(), examined_on(dimension)
        ratings = await together(reader.rate(model, dimension, as_data(e.quoted), SEED) for e in examples)
        self._require_an_answer(model, ratings)
        rated = list(zip(examples, ratings, strict=True))
        high = [rating.value for example, rating in rated if example.label > MIDDLE]
        low = [rating.value for example, rating in rated if example.label < MIDDLE]
        return grade(dimension, high, low).model_copy(update={"usage": model.usage})

    def _model(self) -> MeteredModel:
        return self._gateway.model(self._config, "judge", self._on_call)

    def _require_an_answer(self, model: MeteredModel, ratings: Sequence[Rating]) -> None:
        if model.usage.worth_retrying and all(rating.value is None for rating in ratings):
            raise CellError(f"{self._config.label} cannot work as the judge: {ratings[0].reason}")


class Exams:
    """The exam of each judge that one command uses."""

    def __init__(self, gateway: Gateway, on_call: Progress = no_progress) -> None:
        self._gateway = gateway
        self._on_call = on_call
        self._exams: dict[str, Exam] = {}
        # The warnings about judges that have been shown, so that a sweep shows each once.
        self.warned: set[str] = set()

    def of(self, judge: ModelConfig) -> Exam:
        return self._exams.setdefault(digest(judge), Exam(self._gateway, judge, self._on_call))


def examined_on(dimension: Dimension) -> list[RatedExample]:
    """Return the question's examples, except those in the very middle, which are neither high nor low."""
    return [example for example in dimension.load_examples() if example.label != MIDDLE]


def grade(dimension: Dimension, high: Sequence[float | None], low: Sequence[float | None]) -> ExamResult:
    """Grade the ratings of the high and the low examples. A pair with an unrated one counts as wrong."""
    highs = [rating for rating in high if rating is not None]
    lows = [rating for rating in low if rating is not None]
    in_order = sum((above > below) + (above == below) / 2 for above in highs for below in lows)
    auc = in_order / (len(high) * len(low))
    return ExamResult(
        question=dimension.question,
        examples=dimension.examples_name,
        n=len(high) + len(low),
        auc=auc,
        passed=auc >= PASS_AUC,
        cut=_best_cut(highs, lows),
        mean_high=fmean(highs) if highs else None,
        mean_low=fmean(lows) if lows else None,
        unrated=len(high) + len(low) - len(highs) - len(lows),
    )


def _best_cut(highs: Sequence[float], lows: Sequence[float]) -> float:
    """Return the middle of the gap that sorts the examples best, weighing both sides alike; of equals, the
    widest.
    """

    def advantage(gap: tuple[float, float]) -> int:
        """Return the share of high examples above the gap minus the share of low ones, in whole numbers."""
        hits, false_alarms = (sum(rating > gap[0] for rating in side) for side in (highs, lows))
        return hits * len(lows) - false_alarms * len(highs)

    useful = [gap for gap in pairwise(sorted({*highs, *lows})) if advantage(gap) > 0]
    return fmean(max(useful, key=lambda gap: (advantage(gap), gap[1] - gap[0]))) if useful else MIDDLE
