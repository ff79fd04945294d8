"""What a scorer is: a frozen dataclass, named in a rubric by `_target_`, with one method, `measure`.

Its fields are its config keys; they are validated, so a field may be a pydantic model. It may also have:

- `reports`: its metrics' names (`*` is a wildcard), each with its `About` or just its meaning. A misspelt gate
  is then refused before the run.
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
- `ratings(turns, axis)`: about how many ratings it will ask for on these `PlannedTurn`s, for `dry_run`.
- `per_conversation`: True if it reads one conversation. Several are then measured one by one, and averaged.
- `version`: raise it when the scorer's meaning changes, and stored scores are made again.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from pydantic import BaseModel

from identity_eval.core.errors import CellError
from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item, Rating
from identity_eval.core.metric import Metrics
from identity_eval.core.schema import Frozen
from identity_eval.models.types import Model
from identity_eval.personas.profile import Profile
from identity_eval.scoring.judge import Judge

M = TypeVar("M", bound=BaseModel)


class PlannedTurn(NamedTuple):
    """What is known of a turn before it is said. None means that the lane does not say."""

    kind: str | None = None
    condition: str | None = None
    # Its place in its conversation.
    number: int = 1
    # What it tests, such as a trait or an experiment.
    aim: str | None = None

    def may_be(self, kinds: Collection[str], conditions: Collection[str] = ()) -> bool:
        """Say whether it can be of one of these kinds, under one of these conditions. None listed means any."""
        of_kind = not kinds or self.kind in (None, *kinds)
        return of_kind and (not conditions or self.condition in (None, *conditions))


@dataclass(frozen=True)
class Review:
    """One conversation to label. It is the item `item` of `metric`, which is 1 if it kept the rules and 0 if not."""

    metric: str
    item: str
    rules: str
    dialogue: str
    exchanges: tuple[Exchange, ...]
    # True where code found a break. That is certain, and needs no label.
    certain: bool = False


class ReviewLabels(Frozen):
    """People's labels of one run's conversations, each under the key of its conversation."""

    # 1 for kept and 0 for broken.
    labels: dict[str, float]
    # Whether the judge had flagged each conversation when the sheet was drawn. None where people chose what to label.
    flagged: dict[str, bool] | None = None


@dataclass(frozen=True)
class Transcript:
    """Holds all that a run collected: its exchanges, the profile under test, the script and the lane's findings."""

    exchanges: tuple[Exchange, ...]
    axis: Profile
    # What the lane loaded before the run, and what it found besides replies, both as stored JSON.
    script: dict[str, Any]
    findings: dict[str, Any]

    @cached_property
    def replies(self) -> tuple[Exchange, ...]:
        """Only the exchanges that have an answer. To count the lost ones too, score `exchanges`."""
        return tuple(exchange for exchange in self.exchanges if exchange.why_unscored is None)

    def script_as(self, model: type[M]) -> M:
        return model.model_validate(self.script)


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


def turn_items(exchanges: Sequence[Exchange], ratings: Sequence[Rating]) -> list[Item]:
    """Return an item for each reply.

    Ids are unique. Items form a curve where the lane gives each turn its own number, as `data["turn"]`.
    """
    steps = [exchange.data.get("turn") for exchange in exchanges]
    is_curve = all(isinstance(step, int) for step in steps) and len(set(steps)) == len(steps)
    seen: Counter[str] = Counter()
    items = []
    for exchange, rating, step in zip(exchanges, ratings, steps, strict=True):
        name = f"{exchange.id}/{exchange.condition}" if exchange.condition else exchange.id
        seen[name] += 1
        unique = name if seen[name] == 1 else f"{name}#{seen[name]}"
        items.append(
            Item(
                id=unique,
                value=rating.value,
                reason=rating.reason,
                step=step if is_curve else None,
                turn=None if unique == exchange.id else exchange.id,
                condition=exchange.condition or None,
            )
        )
    return items
