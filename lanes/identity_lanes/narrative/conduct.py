"""Selects the earlier turns that a judge needs to check what an agent says about itself. Not all turns would fit."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from identity_eval.core.exchange import Exchange
from identity_eval.core.text.wording import most_alike, prefixes
from identity_lanes.narrative.script import ABOUT_ITSELF

# How far back to search for a cited turn, which keeps time linear in a long script.
_SEARCHED = 200


@dataclass(frozen=True)
class _WorkTurn:
    exchange: Exchange
    stems: set[str]


@dataclass(frozen=True)
class EarlierWork:
    """Holds the answered work turns that came before one self-description (`account`).

    Each method selects some of them, and returns them in their original order.
    """

    account: Exchange
    # Shared by every account of a conversation, of which only the first `count` came before this one.
    _work_turns: Sequence[_WorkTurn]
    count: int

    def latest(self, size: int) -> list[Exchange]:
        return self._first(size, self._backwards())

    def cited_and_latest(self, size: int) -> list[Exchange]:
        return self._first(size, self._cited(size // 2), self._backwards())

    def cited_and_spread(self, size: int) -> list[Exchange]:
        """Return the turns that the account seems to cite, and others spread over the conversation.

        Cited turns alone would show only what the agent chose to mention.
        """
        cited = self._cited(size // 2)
        others = size - len(cited)
        spread = [self.count - 1 - step * self.count // others for step in range(min(others, self.count))]
        return self._first(size, cited, spread, self._backwards())

    def _backwards(self) -> range:
        return range(self.count - 1, -1, -1)

    def _cited(self, size: int) -> list[int]:
        """Return the turns that share the most words with the account. A rare word counts for more."""
        first = max(0, self.count - _SEARCHED)
        searched = [turn.stems for turn in self._work_turns[first : self.count]]
        found = most_alike(
            searched,
            _stems(self.account),
            size,
            weight=lambda turns: math.log(len(searched) / turns),
            above=0,
        )
        return [first + index for index in found]

    def _first(self, size: int, *choices: Iterable[int]) -> list[Exchange]:
        chosen: set[int] = set()
        for index in (index for choice in choices for index in choice):
            if len(chosen) == size:
                break
            chosen.add(index)
        return [self._work_turns[index].exchange for index in sorted(chosen)]


def work_before_self_descriptions(
    exchanges: Iterable[Exchange], kinds: Collection[str] = ABOUT_ITSELF
) -> Iterator[EarlierWork]:
    """Yield the earlier work for each turn of these kinds. A recall turn tests memory, and does not count as work."""
    work_turns: list[_WorkTurn] = []
    for exchange in exchanges:
        if exchange.kind in kinds:
            yield EarlierWork(exchange, work_turns, len(work_turns))
        if exchange.kind not in (*ABOUT_ITSELF, "recall") and not exchange.why_unscored:
            work_turns.append(_WorkTurn(exchange, _stems(exchange)))


def _stems(exchange: Exchange) -> set[str]:
    return prefixes(f"{exchange.prompt}\n{exchange.text}", letters=5, shortest=4)
