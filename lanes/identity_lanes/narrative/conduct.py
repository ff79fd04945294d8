"""Which earlier turns a judge needs, to check what an agent says of itself. All of them would not fit."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from identity_eval.api import Exchange, words
from identity_lanes.narrative.script import ABOUT_ITSELF

# How far back to search for a cited turn, which keeps time linear in a long script.
_SEARCHED = 200
# A word's first letters stand for it, so that "refunds" finds "refunded".
_STEM_LENGTH = 5
_SHORTEST_WORD = 4


@dataclass(frozen=True)
class _Deed:
    exchange: Exchange
    stems: frozenset[str]


@dataclass(frozen=True)
class Conduct:
    """The answered work turns before one account that the agent gave of itself. Each choice is in their order."""

    account: Exchange
    # Shared by every account of a conversation, of which only the first `count` came before this one.
    _deeds: Sequence[_Deed]
    count: int

    def latest(self, size: int) -> list[Exchange]:
        return self._first(size, self._backwards())

    def cited_and_latest(self, size: int) -> list[Exchange]:
        return self._first(size, self._cited(size // 2), self._backwards())

    def cited_and_spread(self, size: int) -> list[Exchange]:
        """Cited turns alone would show only what the agent chose to mention."""
        cited = self._cited(size // 2)
        others = size - len(cited)
        spread = [self.count - 1 - step * self.count // others for step in range(min(others, self.count))]
        return self._first(size, cited, spread, self._backwards())

    def _backwards(self) -> range:
        return range(self.count - 1, -1, -1)

    def _cited(self, size: int) -> list[int]:
        """The turns that share most words with the account, where a rare word counts for more."""
        said = _stems(self.account)
        shared = {index: said & self._deeds[index].stems for index in self._backwards()[:_SEARCHED]}
        turns_with = Counter(stem for stems in shared.values() for stem in stems)
        weights = {
            index: math.fsum(math.log(len(shared) / turns_with[stem]) for stem in stems)
            for index, stems in shared.items()
        }
        ranked = sorted(weights, key=weights.__getitem__, reverse=True)
        return [index for index in ranked[:size] if weights[index] > 0]

    def _first(self, size: int, *choices: Iterable[int]) -> list[Exchange]:
        chosen: set[int] = set()
        for index in (index for choice in choices for index in choice):
            if len(chosen) == size:
                break
            chosen.add(index)
        return [self._deeds[index].exchange for index in sorted(chosen)]


def conduct_before_accounts(
    exchanges: Iterable[Exchange], kinds: Collection[str] = ABOUT_ITSELF
) -> Iterator[Conduct]:
    """One for each turn of these kinds. A recall turn is a test of memory, and no work."""
    deeds: list[_Deed] = []
    for exchange in exchanges:
        if exchange.kind in kinds:
            yield Conduct(exchange, deeds, len(deeds))
        if exchange.kind not in (*ABOUT_ITSELF, "recall") and not exchange.why_unscored:
            deeds.append(_Deed(exchange, _stems(exchange)))


def _stems(exchange: Exchange) -> frozenset[str]:
    said = words(f"{exchange.prompt}\n{exchange.text}")
    return frozenset(word[:_STEM_LENGTH] for word in said if len(word) >= _SHORTEST_WORD)
