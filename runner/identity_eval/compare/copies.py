"""Finds the seeds in which the agent said the same. They are one replicate, whatever made them the same."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.core.schema import digest

ADVICE = "Raise the temperature (model.temperature, or your agent's own), since more seeds will not help."

# Sampled replies of any length seldom agree word for word, so sampled runs stay far below this share.
_MOSTLY = 0.5


class _Answer(NamedTuple):
    """One reply, with its place in the run."""

    condition: str
    conversation: str
    turn: str
    content: str
    length: int


@dataclass(frozen=True)
class Said:
    """Holds what the agent said and did in one run.

    Two runs are held against each other without their prompts, signals and the results of tools, since those can
    hold times, ids and seeded tags.
    """

    # A hash of what the lane loaded. Where each seed draws its own cases, the same reply is no copy.
    script: str
    answers: frozenset[_Answer]
    # For each turn's id, a hash of its prompt and reply under each condition.
    turns: Mapping[str, Mapping[str, str]]

    @classmethod
    def of(cls, script: str, exchanges: Iterable[Exchange]) -> "Said":
        answers, turns = set[_Answer](), dict[str, dict[str, str]]()
        for exchange in exchanges:
            # A call that failed on the way says nothing about the agent.
            if not (exchange.failure and exchange.failure.reason == "error"):
                answers.add(answer := _answer(exchange))
                turns.setdefault(exchange.id, {})[exchange.condition] = digest(
                    exchange.prompt, answer.content
                )
        return cls(script, frozenset(answers), turns)

    def repeats(self, other: "Said") -> bool:
        """Say whether every reply of this run is also in the other, at the same place."""
        return bool(self.answers) and self.script == other.script and self.answers <= other.answers

    def mostly_repeats(self, other: "Said") -> bool:
        """Say whether most of this run's text is in replies that the other gave too, at the same place."""
        shared = _length(self.answers & other.answers)
        return self.script == other.script and shared > _MOSTLY * _length(self.answers)

    def behind(self, item: Item) -> frozenset[_Answer]:
        """Return the replies of the item's conversation, under its condition if it names one."""
        own = self._by_conversation.get(item.id, ())
        return frozenset(one for one in own if item.condition in (None, one.condition))

    def in_groups(self, metric: Metric) -> dict[str, str]:
        """Return a hash of what was asked and said in each of the metric's histories or other groups.

        A lane that draws its histories anew for each seed may still draw the same one twice.
        """
        found: dict[str, list[Mapping[str, str] | None]] = {}
        for item in metric.items if metric.groups and not metric.unreplicated else ():
            if item.group is not None:
                found.setdefault(item.group, []).append(self.turns.get(item.turn_id))
        return {group: digest(turns) for group, turns in found.items() if all(turns)}

    @cached_property
    def _by_conversation(self) -> dict[str, Sequence[_Answer]]:
        found: dict[str, list[_Answer]] = {}
        for answer in self.answers:
            found.setdefault(answer.conversation or answer.turn, []).append(answer)
        return dict(found)


def _answer(exchange: Exchange) -> _Answer:
    calls = [(use.name, use.arguments) for use in exchange.tools]
    content = digest(exchange.text.split(), calls, exchange.failure and exchange.failure.reason)
    return _Answer(exchange.condition, exchange.conversation, exchange.id, content, len(exchange.text))


def _length(answers: Iterable[_Answer]) -> int:
    return sum(answer.length for answer in answers)
