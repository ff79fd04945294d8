"""Joins a run's scores to the replies that they are about. Every view that shows both gets them from here."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric, Metrics
from identity_eval.report.headline import UNTRUSTED


@dataclass(frozen=True, eq=False)
class Score:
    """One item of one metric."""

    name: str
    metric: Metric
    item: Item

    @property
    def label(self) -> str:
        return self.name if self.metric.trusted else self.name + UNTRUSTED

    @property
    def failed(self) -> bool:
        """Whether the scorer says that the item failed, and can be trusted."""
        return self.item.failed and self.metric.trusted


@dataclass(frozen=True, eq=False)
class ScoredExchange:
    """One exchange with its scores, and its position among those that were read."""

    position: int
    exchange: Exchange
    scores: list[Score] = field(default_factory=list)
    # Scores that compare this turn's replies under several conditions.
    shared_scores: list[Score] = field(default_factory=list)
    # The rules that it broke. One that is only suspected says so.
    rules: list[str] = field(default_factory=list)

    @property
    def failures(self) -> list[str]:
        """The names of the rules that it broke, or else of the metrics that it failed."""
        return list(dict.fromkeys(self.rules or (score.name for score in self.scores if score.failed)))

    @property
    def distinct_scores(self) -> list[Score]:
        """Its scores, without those that only say again what another one says."""
        kept: list[Score] = []
        for score in sorted(self.scores, key=_most_telling_first):
            said = [one for one in kept if one.item.reason]
            is_covered = score.metric.slice and any(not one.metric.slice for one in said)
            if not (is_covered or any(score.item.reason.startswith(one.item.reason) for one in said)):
                kept.append(score)
        return kept


class ScoredTranscript:
    """Some or all of a run's exchanges, each with its scores. A sealed set has none.

    `left_out` names the conversations that were not read, so that their scores go to no other.
    """

    def __init__(self, run: StoredRun, exchanges: Iterable[Exchange], left_out: Container[str] = ()) -> None:
        self.replies = [] if run.result.sealed else [ScoredExchange(*one) for one in enumerate(exchanges)]
        # The scores that are about none of these replies, such as those of a whole conversation.
        self.unplaced: list[Score] = []
        self._left_out = left_out
        self._by_turn: dict[str, list[ScoredExchange]] = defaultdict(list)
        self._by_conversation: dict[tuple[str | None, str], list[ScoredExchange]] = defaultdict(list)
        for one in self.replies:
            self._by_turn[one.exchange.id].append(one)
            self._by_conversation[one.exchange.conversation, one.exchange.id].append(one)
        for score in () if run.result.sealed else _scores(run.metrics):
            replies = self.replies_of(score.item)
            for one in replies:
                (one.scores if len(replies) == 1 else one.shared_scores).append(score)
            if not replies:
                self.unplaced.append(score)
        for rule, item in _breaks(run.metrics):
            if len(replies := self.replies_of(item)) == 1:
                replies[0].rules.append(rule)

    def replies_of(self, item: Item) -> list[ScoredExchange]:
        """Return the replies that an item is about: the first with its turn's id, under each of its conditions.

        Where conversations share that id, only the item's group says which of them is meant.
        """
        if item.group in self._left_out:
            return []
        turn = item.turn_id if item.turn_id in self._by_turn else item.id
        found = self._by_conversation.get((item.group, turn)) or self._by_turn.get(turn, [])
        matching = (one for one in found if item.condition in (None, one.exchange.condition))
        return [
            first
            for first, *others in grouped(matching, lambda one: one.exchange.condition)
            if all(one.exchange.conversation == first.exchange.conversation for one in others)
        ]


def scored_exchanges(run: StoredRun) -> list[ScoredExchange]:
    """Return all of the run's exchanges with their scores."""
    return ScoredTranscript(run, run.folder.each_exchange()).replies


def items_with_failures(metric: Metric) -> list[Item]:
    """Return the metric's items, each followed by the replies that failed with it, and then its other breaks."""
    own, cited = (
        [one for item in items for one in (item, *item.also_failed)] for items in (metric.items, metric.cited)
    )
    places = {(one.group, one.turn_id, one.condition) for one in own}
    return own + [one for one in cited if (one.group, one.turn_id, one.condition) not in places]


def is_only_suspected(rule: Metric) -> bool:
    return rule.breaks is not None and not rule.breaks.confirmed


def _breaks(metrics: Metrics) -> Iterator[tuple[str, Item]]:
    """Yield each break that can be trusted, with the name of its rule."""
    for metric in metrics.values():
        if metric.rule and metric.trusted:
            mark = " (suspected)" if is_only_suspected(metric) else ""
            yield from ((metric.rule.name + mark, one) for one in items_with_failures(metric) if one.failed)


def _scores(metrics: Metrics) -> Iterator[Score]:
    """Yield the scores to show. One that repeats its parent metric's is left out, unless it fails and is no slice."""
    shown = set()
    for name, metric in metrics.items():
        parents = list(_parent_metrics(name, metrics))
        for item in items_with_failures(metric):
            score = Score(name, metric, item)
            content = (item.id, item.turn_id, item.condition, item.group, item.value, item.reason)
            repeats = any((parent, content) in shown for parent in parents)
            if not item.in_code and (not repeats or (score.failed and not metric.slice)):
                shown.add((name, content))
                yield score


def _parent_metrics(name: str, metrics: Metrics) -> Iterator[str]:
    """Yield the metric that this one is part of, then the one that that is part of, and so on."""
    seen = {name}
    while (parent := metrics[name].part_of) and parent in metrics and parent not in seen:
        seen.add(name := parent)
        yield parent


def _most_telling_first(score: Score) -> tuple[bool, bool, int]:
    return not score.failed, score.metric.slice is not None, len(score.item.reason)
