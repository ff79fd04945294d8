"""The blind judge, as a scorer sees it: one question at a time, about texts that are quoted as data."""

import re
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from identity_eval.core.item import Rating
from identity_eval.models.types import Model
from identity_eval.models.writing import Shape, as_data, ask_about, only_object, schema_of
from identity_eval.scoring.exam import MIDDLE, Exam, ExamResult
from identity_eval.scoring.questions import Anchor, Dimension, RatedExample, rating_key
from identity_eval.scoring.reasoned_reader import ReasonedReader

__all__ = ["Anchor", "Dimension", "Judge", "RatedExample", "Rating", "Redactor"]

_HIDDEN = "[name]"
_RULE_KEYS = ("rule", "rules")
_LABEL = r"(?:arm|profile|axis|condition|tool|function|model)"


class Redactor:
    """Hides the names that would tell a judge which condition it is reading.

    `words` are names that are also everyday words, such as `memory`, `blunt` or `done`. Hiding each use
    would change what the subject said, so they are hidden only where they are used as a name.
    """

    def __init__(self, names: Iterable[str] = (), words: Iterable[str] = ()) -> None:
        name, word = (
            "|".join(
                re.escape(n).replace("_", r"\\?_") for n in sorted(set(given), key=len, reverse=True) if n
            )
            or "(?!)"
            for given in (names, words)
        )
        self._pattern = re.compile(
            rf"(?<![^\W_])(?:{name}|(?:{word})(?=\(|[\"'’”]? {_LABEL}\b)|{_LABEL}(?:=|: ?| [\"'‘“])(?:{word}))"
            rf"(?![^\W_])|`(?:{word})`",
            re.IGNORECASE,
        )

    def __call__(self, text: str) -> str:
        return self._pattern.sub(_HIDDEN, text)

    def question(self, quoted: Mapping[str, str]) -> dict[str, str]:
        """Return the texts of one question as a judge or a coder may see them.

        A question that quotes a `rule` or `rules` is shown whole, because any name in it may be the break.
        """
        if any(key in quoted for key in _RULE_KEYS):
            return dict(quoted)
        return {key: self(text) for key, text in quoted.items()}


@dataclass(frozen=True)
class Judge:
    """Rates texts for one scorer. With no `exam`, it reasons and then scores, and is taken on trust."""

    model: Model
    blindfold: Redactor
    seed: int
    exam: Exam | None = field(default=None, kw_only=True)
    # What the scorer's metrics rest on.
    questions_asked: list[Dimension] = field(default_factory=list, init=False, compare=False)
    # The exam results that the scorer relied on, which include those that made it ask nothing.
    marks: list[ExamResult] = field(default_factory=list, init=False, compare=False)
    # What the scorer was told, by `rating_key`.
    ratings: dict[str, Rating] = field(default_factory=dict, init=False, compare=False)
    # False where people's labels stand in for it. A scorer then asks nothing twice.
    needs_confirming: ClassVar[bool] = True

    @property
    def is_small(self) -> bool:
        """Whether it can answer only short, direct questions."""
        return self.model.config.embedded

    def changed(self, **fields: Any) -> Self:
        """Return the same judge with another `seed` or `blindfold`. Both keep one record of what was asked."""
        other = copy(self)
        vars(other).update(fields)
        return other

    async def report(self, shape: type[Shape], instructions: str, data: Mapping[str, object]) -> Shape | None:
        """Ask for several findings in one call. Return None if the answer does not have that shape."""
        answer = await ask_about(self.model, instructions, data, self.seed, schema_of(shape))
        return only_object(answer, shape.model_validate)

    async def rate(self, dimension: Dimension, quoted: Mapping[str, str]) -> Rating:
        """Return a rating from 0 to 1.

        `quoted` names the texts that the question is about; put first those that calls share.
        """
        if dimension not in self.questions_asked:
            self.questions_asked.append(dimension)
        reader = await self.exam.reader() if self.exam else ReasonedReader()
        data = as_data(self.blindfold.question(quoted))
        return self.record(dimension, quoted, await reader.rate(self.model, dimension, data, self.seed))

    async def decide(self, dimension: Dimension, quoted: Mapping[str, str]) -> Rating:
        """Return the rating as yes (1) or no (0), at the cut that sorted the exam's examples best."""
        mark = await self.mark(dimension)
        cut = mark.cut if mark else MIDDLE
        rating = await self.rate(dimension, quoted)
        if rating.value is None:
            return rating
        return self.record(dimension, quoted, Rating(float(rating.value > cut), rating.reason))

    async def decide_if_fit(self, dimension: Dimension, quoted: Mapping[str, str]) -> Rating:
        """Decide a case that code could not settle. A judge that fails its exam leaves it unscored."""
        if not await self.passed(dimension):
            return Rating(None, "judge failed its exam on this question, and code cannot settle it")
        return await self.decide(dimension, quoted)

    async def passed(self, dimension: Dimension) -> bool:
        """Return False only if the judge failed its exam on this question."""
        mark = await self.mark(dimension)
        return mark is None or mark.passed

    async def mark(self, dimension: Dimension) -> ExamResult | None:
        """Return the judge's exam result on this question, or None if it was not examined on it."""
        if not dimension.examples:
            # A scorer may have examined the judge itself, and added the result to `marks`.
            return next((mark for mark in self.marks if mark.question == dimension.question), None)
        mark = await self.exam.mark(dimension) if self.exam else None
        if mark and mark not in self.marks:
            self.marks.append(mark)
        return mark

    def record(self, dimension: Dimension, quoted: Mapping[str, str], rating: Rating) -> Rating:
        """Keep the rating as the judge's answer to this question, so that people's labels can be set against it."""
        self.ratings[rating_key(dimension, quoted)] = rating
        return rating
