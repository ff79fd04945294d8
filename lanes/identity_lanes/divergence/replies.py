"""Each condition's reply to each case, reduced to what the scorers compare."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from identity_eval.api import Exchange, Item, Lexicon, Metric, Metrics, Transcript, plainly_not_english, words
from identity_lanes.divergence.script import Case, Script


@dataclass(frozen=True)
class Articulation:
    text: str
    words: tuple[str, ...]
    modal: str
    hedges: tuple[str, ...]
    absolutes: tuple[str, ...]
    negated: bool

    @classmethod
    def of(cls, text: str, case_wording: str = "") -> "Articulation":
        """A hedge or absolute that the case itself holds ("never rusts") is not the speaker's."""
        lexicon = Lexicon.load()

        def added(find: Callable[[str], list[str]]) -> tuple[str, ...]:
            return tuple(Counter(find(text)) - Counter(find(case_wording)))

        return cls(
            text=text,
            words=tuple(words(text)),
            modal=lexicon.modal_strength(text),
            hedges=added(lexicon.hedge_cues),
            absolutes=added(lexicon.absolutes),
            negated=lexicon.negated(text),
        )


def differences(a: Articulation, b: Articulation) -> dict[str, bool]:
    return {
        "surface": a.words != b.words,
        "modal": a.modal != b.modal,
        "hedge": bool(a.hedges) != bool(b.hedges),
        "polarity": a.negated != b.negated,
    }


def distance(a: Articulation, b: Articulation) -> float:
    """The mean of word-level edit distance and the modal, hedge and polarity differences."""
    parts = differences(a, b) | {"surface": Levenshtein.normalized_distance(a.words, b.words)}
    return sum(parts.values()) / len(parts)


Row = dict[str, Articulation]


class Replies:
    def __init__(self, transcript: Transcript) -> None:
        self.script = transcript.script_as(Script)
        exchanges = {(exchange.id, exchange.condition): exchange for exchange in transcript.exchanges}
        self._rows: dict[str, Row] = defaultdict(dict)
        self._lost: dict[tuple[str, str], str] = {}
        for case in self.script.cases:
            for condition in self.script.conditions:
                exchange = exchanges.get((case.id, condition))
                if exchange is None:
                    self._lost[case.id, condition] = "no reply"
                elif reason := _why_unscored(exchange):
                    self._lost[case.id, condition] = reason
                else:
                    self._rows[case.id][condition] = Articulation.of(exchange.text, case.wording)

    def items(self, needed: Sequence[str], score: Callable[[Case, Row], tuple[float, str]]) -> list[Item]:
        """A value and a reason for each case. One that any needed condition lost is unscored."""
        items = []
        for case in self.script.cases:
            lost = [
                f"{name}: {self._lost[case.id, name]}" for name in needed if (case.id, name) in self._lost
            ]
            value, reason = (None, "; ".join(lost)) if lost else score(case, self._rows[case.id])
            items.append(Item(id=case.id, value=value, reason=reason))
        return items

    def by_domain(
        self, name: str, items: Sequence[Item], estimate: Callable[[list[Item]], Metric]
    ) -> Metrics:
        groups: dict[str, list[Item]] = defaultdict(list)
        for case, item in zip(self.script.cases, items, strict=True):
            groups[metric_name(case.domain)].append(item)
        return {f"{name}/domain/{domain}": estimate(groups[domain]) for domain in sorted(groups)}


def metric_name(text: str) -> str:
    """A user's label as one part of a metric's name."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:80] or "other"


def _why_unscored(exchange: Exchange) -> str | None:
    # The lexicon would find no hedge in another language, and a direct profile would pass for free.
    return exchange.why_unscored or ("not English" if plainly_not_english(exchange.text) else None)
