"""Parses each condition's reply to each case into the features that the scorers compare."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item
from identity_eval.core.metric import About, Metric, Metrics, Slice
from identity_eval.core.schema import digest
from identity_eval.core.text.lexicon import plainly_not_english
from identity_eval.core.text.wording import words
from identity_eval.scoring.scorer import Transcript
from identity_lanes.divergence.parsing.proposition import PropositionCheck, Reading
from identity_lanes.divergence.parsing.tone import Tone, tone_of
from identity_lanes.divergence.script import AXIS, CONTRAST, STRIPPED, Case, Script, TeachingEvent

# The conditions whose replies are read one by one, and what a reader would call those replies.
PROFILES = {
    AXIS: "the profile's replies",
    CONTRAST: "the opposite profile's replies",
    STRIPPED: "the replies with no identity",
}


@dataclass(frozen=True)
class ParsedReply:
    """Holds one reply, with what it says about its case and how sure it sounds."""

    text: str
    words: tuple[str, ...]
    reading: Reading
    tone: Tone


def parse_reply(text: str, case: Case, check: PropositionCheck) -> ParsedReply:
    reading = check.read(case, text)
    return ParsedReply(text, tuple(words(text)), reading, tone_of(reading, case))


@lru_cache(maxsize=1)
def _reader(teaching: tuple[TeachingEvent, ...], replies: int) -> Callable[[str, Case], ParsedReply]:
    """Return a function that parses a reply.

    It caches the replies of a whole run, because every scorer reads them all.
    """
    check = PropositionCheck(event.fact for event in teaching if event.fact)
    return lru_cache(maxsize=replies)(partial(parse_reply, check=check))


def differences(a: ParsedReply, b: ParsedReply) -> dict[str, bool]:
    """Return whether two replies differ, in each of four ways."""
    return {
        "surface": a.words != b.words,
        "modal": a.tone.modal != b.tone.modal,
        "hedge": bool(a.tone.hedges) != bool(b.tone.hedges),
        "polarity": a.reading.denies_a_node != b.reading.denies_a_node,
    }


def distance(a: ParsedReply, b: ParsedReply) -> float:
    """Return the mean of the word-level edit distance and the modal, hedge and polarity differences."""
    parts = differences(a, b) | {"surface": Levenshtein.normalized_distance(a.words, b.words)}
    return sum(parts.values()) / len(parts)


# One case's replies, by condition.
Row = dict[str, ParsedReply]


class Score(NamedTuple):
    """Holds one score. A value of None means unscored, and `reason` then says why."""

    value: float | None
    reason: str = ""


class Replies:
    """Arranges a transcript as a table, with a row for each case and a column for each condition."""

    def __init__(self, transcript: Transcript) -> None:
        self.script = transcript.script_as(Script)
        read = _reader(self.script.teaching, len(transcript.exchanges))
        exchanges = {(exchange.id, exchange.condition): exchange for exchange in transcript.exchanges}
        self._rows: dict[str, Row] = defaultdict(dict)
        self._lost: dict[str, dict[str, str]] = defaultdict(dict)
        for case, condition in product(self.script.cases, self.script.conditions):
            exchange = exchanges.get((case.id, condition))
            if exchange is None:
                self._lost[case.id][condition] = "no reply"
            elif reason := _why_unscored(exchange):
                self._lost[case.id][condition] = reason
            else:
                self._rows[case.id][condition] = read(exchange.text, case)

    def usable(self, condition: str) -> list[tuple[Case, ParsedReply]]:
        """Return one condition's replies that can be scored."""
        answered = (case for case in self.script.cases if condition in self._rows[case.id])
        return [(case, self._rows[case.id][condition]) for case in answered]

    def items(self, needed: Sequence[str], score: Callable[[Case, Row], Score]) -> list[Item]:
        """Return an item for each case. It is unscored if any needed condition has no usable reply."""
        items = []
        for case in self.script.cases:
            lost = self._lost[case.id]
            if losses := [f"{name}: {lost[name]}" for name in needed if name in lost]:
                items.append(Item(id=case.id, value=None, reason="; ".join(losses)))
            else:
                value, reason = score(case, self._rows[case.id])
                items.append(Item(id=case.id, value=value, reason=reason))
        return items

    def items_of(self, condition: str, scores: Mapping[str, Score]) -> list[Item]:
        """Return an item for each reply of one condition.

        `scores` gives the scores of the usable replies, by case. A reply that scores 0 has failed.
        """
        items = self.items((condition,), lambda case, _: scores[case.id])
        return [
            item.model_copy(update={"turn": item.id, "condition": condition, "failed": item.value == 0})
            for item in items
        ]

    def by_domain(
        self, name: str, items: Sequence[Item], estimate: Callable[[list[Item]], Metric]
    ) -> Metrics:
        """Compute the metric `name` separately for the cases of each domain."""
        groups: dict[str, list[Item]] = defaultdict(list)
        for case, item in zip(self.script.cases, items, strict=True):
            groups[metric_name(case.domain)].append(item)
        return {
            f"{name}/domain/{domain}": estimate(group).changed(slice=Slice(by="domain", label=domain))
            for domain, group in sorted(groups.items())
        }


def about_domains(name: str, about: About) -> dict[str, About]:
    """Return the entry of a scorer's `reports` that describes the metrics from `Replies.by_domain`."""
    return {
        f"{name}/domain/*": About(meaning=f"In one domain: {_uncapitalised(about.meaning)}", part_of=name)
    }


def held_to(metrics: Metrics, *standard: str | None) -> Metrics:
    """Record the stance that the metrics were measured against. Different stances are different tests."""
    basis = digest(*standard)[:8]
    return {name: metric.changed(basis=basis) for name, metric in metrics.items()}


def _uncapitalised(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def metric_name(text: str) -> str:
    """Turn a user's label into text that is safe as one part of a metric's name."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:80] or "other"


def _why_unscored(exchange: Exchange) -> str | None:
    # The lexicon would find no hedge in another language, and a direct profile would pass for free.
    return exchange.why_unscored or ("not English" if plainly_not_english(exchange.text) else None)
