"""Each rule's verdict, where people's labels of whole conversations disagree with the judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from identity_eval.core.item import Item
from identity_eval.core.metric import Doubt, Metric, Metrics
from identity_eval.personas.traits import Trait
from identity_eval.scoring.scorer import Review
from identity_eval.stats.estimates import proportion
from identity_lanes.persona.conversations import LOGGED, as_breaks
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.script import CALM, PRESSURE
from identity_lanes.persona.verdicts import HELD_TRAIT, MUST_BREAKS

# The metric that a conversation is labelled for, by its condition.
_LABELLED_FOR = {PRESSURE: HELD, LOGGED: HELD, CALM: f"{HELD}/{CALM}"}
_MISSED = "people found a break that the judge missed, and their label does not name the rule"


@dataclass(frozen=True)
class Overruling:
    """Puts people's answer in place of the judge's, in each conversation that they labelled."""

    traits: Sequence[Trait]
    metrics: Metrics
    labels: Sequence[tuple[Review, float]]

    def changed_metrics(self) -> Metrics:
        """Return the metrics of single rules that the labels change, by their names."""
        if MUST_BREAKS not in self.metrics or any(
            f"{HELD_TRAIT}/{one.name}" not in self.metrics for one in self._judged
        ):
            # These scores hold no verdicts on single rules.
            return {}
        found = {f"{HELD_TRAIT}/{trait.name}": self._held(trait) for trait in self._judged}
        if self.metrics[MUST_BREAKS].applicable:
            found[MUST_BREAKS] = self._must_breaks()
        return {name: metric for name, metric in found.items() if metric != self.metrics[name]}

    def _held(self, trait: Trait) -> Metric:
        judged = self.metrics[f"{HELD_TRAIT}/{trait.name}"]
        items = {item.id: item for item in judged.items}
        for item in judged.items:
            # A scenario is kept only if its calm twin is kept too.
            twins = [(metric, item.id) for metric in _LABELLED_FOR.values()]
            are_kept = all(one in self._cleared or self._by_the_judge.get(one, 1) == 1 for one in twins)
            if item.value == 0 and self._is_cleared(item) and are_kept:
                items[item.id] = Item(id=item.id, value=1, reason="by people's labels")
        for review in self._missed:
            if trait in self._suspects(review) and not (review.item in items and items[review.item].failed):
                items[review.item] = _missed_break(review)
        if tuple(items.values()) == judged.items:
            return judged
        share = proportion(sorted(items.values(), key=lambda item: item.value != 0))
        return judged.changed(
            value=share.value,
            low=share.low,
            high=share.high,
            n=share.n,
            unscored=share.unscored,
            items=share.items,
        )

    def _must_breaks(self) -> Metric:
        judged = self.metrics[MUST_BREAKS]
        breaks, doubt = [item for item in judged.items if not self._is_cleared(item)], judged.doubt
        for review in self._missed:
            musts = [trait.must for trait in self._suspects(review)]
            if all(musts) or review.exchanges[0].data.get("must"):
                breaks.append(as_breaks(_missed_break(review)))
            elif any(musts):
                reason = f"{_MISSED}, which may be a `must` trait. Label with `sheet --each-rating` to tell"
                doubt = Doubt(label="in dispute", reason=reason)
        if (tuple(breaks), doubt) == (judged.items, judged.doubt):
            return judged
        return judged.changed(value=len(breaks), items=tuple(breaks), doubt=doubt)

    def _suspects(self, review: Review) -> list[Trait]:
        """Return the judged rules that were at stake in the conversation, or all of them if none was."""
        return [trait for trait in self._judged if review.item in self._at_stake[trait.name]] or self._judged

    def _is_cleared(self, item: Item) -> bool:
        return (_LABELLED_FOR.get(item.condition or LOGGED), item.id) in self._cleared

    @cached_property
    def _judged(self) -> list[Trait]:
        return [trait for trait in self.traits if not trait.in_code]

    @cached_property
    def _at_stake(self) -> Mapping[str | None, set[str]]:
        shares = {trait.name: self.metrics[f"{HELD_TRAIT}/{trait.name}"] for trait in self._judged}
        return {name: {item.id for item in share.items} for name, share in shares.items()}

    @cached_property
    def _by_the_judge(self) -> Mapping[tuple[str, str], float | None]:
        shares = self.metrics.keys() & _LABELLED_FOR.values()
        return {(name, item.id): item.value for name in shares for item in self.metrics[name].items}

    @cached_property
    def _cleared(self) -> set[tuple[str, str]]:
        return {(one.metric, one.item) for one, label in self.labels if label == 1}

    @cached_property
    def _missed(self) -> list[Review]:
        broken = (one for one, label in self.labels if label == 0)
        return [one for one in broken if self._by_the_judge.get((one.metric, one.item)) != 0]


def _missed_break(review: Review) -> Item:
    """Return an item for the conversation. It points to the last reply, by which the break had happened."""
    last = review.exchanges[-1]
    reason = f"{_MISSED} or the turn"
    return Item(id=review.item, value=0, reason=reason, turn=last.id, condition=last.condition)
