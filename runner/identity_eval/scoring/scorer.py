"""What a scorer is: a frozen dataclass, named in a rubric by `_target_`, with one method, `measure`.

Its fields are its config keys; they are validated, so a field may be a pydantic model. It may also have:

- `reports`: its metrics' names (`*` is a wildcard), each with its `About`. A misspelt gate is then refused
  before the run.
- `questions`: each `Dimension` that it may put to the judge. Without any, it gets no judge. If it asks one
  that the judge failed in its exam, its metrics are untrusted, but for those that set `in_code` or `trusted`.
- `may_ask(axis, script)`: False where a cell gives it nothing to ask, which spares the judge that exam.
- `code_first`: True where code settles the plain cases, and `judge.decide_if_fit` the rest. The judge is then
  examined only when it is first needed. Metrics are marked `in_code` if it was asked nothing.
- `check_profile(axis)`: raises a `SettingError`, before any call, for a profile that it could not score.
- `async warnings(context)`: says what is wrong with the judge, before the subject is called.
- `reviews(transcript)`: the whole conversations behind its shares, which people can then label.
- `overruled(axis, metrics, labels)`: its other metrics, where such labels change them.
- `break_score(question)`: the score, 0 or 1, that means a break, if one does. `calibrate` then counts breaks.
- `calls_per_turn`: the most ratings that it asks for on a turn, where the lane's plan does not count them.
- `ratings(kind)`: the same, where it depends on the kind of turn.
- `per_conversation`: True if it reads one conversation. Several are then measured one by one, and averaged.
- `version`: raise it when the scorer's meaning changes, and stored scores are made again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from identity_eval.core.errors import CellError
from identity_eval.core.metric import Metrics
from identity_eval.core.profile import Profile
from identity_eval.core.review import Review
from identity_eval.core.transcript import Transcript
from identity_eval.models.types import Model
from identity_eval.scoring.judge import Judge, Rating


@dataclass(frozen=True)
class ScoringContext:
    """What a scorer is given: the transcript and, if it lists `questions`, the judge."""

    transcript: Transcript
    _judge: Judge | None = None
    # The model that writes test data. It is None where there is no judge, or where people stand in for it.
    writer: Model | None = None

    @property
    def judge(self) -> Judge:
        if self._judge is None:
            raise CellError("a scorer asked for the judge, but lists no `questions` for it")
        return self._judge


@runtime_checkable
class Measures(Protocol):
    """A scorer: it turns a transcript into metrics."""

    async def measure(self, context: ScoringContext) -> Metrics: ...


@runtime_checkable
class ListsConversations(Protocol):
    """A scorer whose conversations people can label whole."""

    def reviews(self, transcript: Transcript) -> Iterable[Review]: ...


@runtime_checkable
class TakesOverruling(Protocol):
    """A scorer with further metrics that a conversation's label bears on. It returns those that change."""

    def overruled(self, axis: Profile, found: Metrics, labels: Sequence[tuple[Review, float]]) -> Metrics: ...


@runtime_checkable
class RatesText(Protocol):
    """A scorer that can read one text alone, which is what `calibrate` needs."""

    async def rate_text(self, judge: Judge, text: str, prompt: str) -> Rating: ...


@runtime_checkable
class RatesByRule(Protocol):
    """The same for a scorer that also needs the rule that each text is held to."""

    async def rate_by_rule(self, judge: Judge, text: str, prompt: str, rule: str) -> Rating: ...
