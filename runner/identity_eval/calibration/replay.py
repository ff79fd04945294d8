"""A scorer run again on a stored transcript, with something else in the judge's place. No model is called."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from identity_eval.core.exam_result import ExamResult
from identity_eval.core.metric import Metrics
from identity_eval.core.schema import digest
from identity_eval.core.transcript import Transcript
from identity_eval.results.folder import RunFolder, Scored
from identity_eval.scoring.exam import MIDDLE
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.questions import Dimension, Rating, rating_key
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import ScoringContext


@dataclass(frozen=True)
class Row:
    """One thing that a scorer asked the judge, which is one row of a sheet."""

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
    """What a scorer asked, and what it made of the answers."""

    rows: list[Row]
    metrics: Metrics


@dataclass(frozen=True)
class Replay:
    """One judged scorer of one run, with the scores that it got."""

    folder: RunFolder
    entry: RubricEntry
    scored: Scored

    async def answering(self, answer: Answer) -> Replayed:
        stand_in = _StandIn(answer, self.scored.marks, (self._fingerprint, self.entry.name))
        metrics = await self.entry.measure(ScoringContext(self.transcript, stand_in))
        return Replayed(stand_in.rows, metrics)

    async def rows(self) -> list[Row]:
        """What the judge was really asked. The first release kept no ratings, so there it is all that is asked."""
        ratings = self.scored.ratings
        if ratings is None:
            return (await self.answering(lambda row: 0)).rows
        replayed = await self.answering(lambda row: ratings[row.key].value if row.key in ratings else None)
        return [row for row in replayed.rows if row.key in ratings]

    @cached_property
    def transcript(self) -> Transcript:
        return self.folder.transcript()

    @cached_property
    def _fingerprint(self) -> str:
        return self.folder.inputs().fingerprint


def row_id(*parts: object) -> str:
    """It says nothing of the run, and its letters keep a spreadsheet from reading it as a number."""
    return f"text-{digest(*parts)[:12]}"


class _StandIn(Judge):
    """Answers as it is told to, and writes down what it is asked. It keeps the real judge's exam marks."""

    needs_confirming = False

    def __init__(self, answer: Answer, marks: Sequence[ExamResult], origin: object) -> None:
        self.rows: list[Row] = []
        self._answer, self._origin = answer, origin
        self._marks = {mark.question: mark for mark in marks}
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
        """The judge's cut is no guide to people's labels. Where coders are tied, nothing is decided."""
        rating = await self.rate(dimension, quoted)
        if rating.value is None or rating.value == MIDDLE:
            return Rating(None, "no rating")
        return Rating(float(rating.value > MIDDLE), rating.reason)

    async def mark(self, dimension: Dimension) -> ExamResult | None:
        return self._marks.get(dimension.question)
