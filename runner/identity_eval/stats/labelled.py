"""Combines a judged metric with people's labels of some of its items, for one run or for all seeds of a variant."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.stats.correction import (
    ENOUGH_LABELS,
    FEWEST_LABELS,
    Corrected,
    ScoredItem,
    prediction_powered,
)
from identity_eval.stats.estimates import Interval


@dataclass(frozen=True)
class LabelledMetric:
    """Holds one run's metric as the judge scored it, and the items whose value is known from people or from code."""

    judged: Metric
    settled: Sequence[Item]

    @cached_property
    def items(self) -> list[Item]:
        return [item for item in self.judged.scores if item.value is not None]

    @cached_property
    def pooled(self) -> bool:
        return any(item.parts for item in self.judged.items)

    @cached_property
    def has_groups(self) -> bool:
        """Return whether there are several groups. One conversation is one group, whatever groups its items name."""
        return self.judged.groups is not None and self.judged.groups.count > 1


@dataclass(frozen=True)
class LabelledSample:
    """Corrects a metric over all its replicates together. `is_share` says that the metric is always from 0 to 1."""

    replicates: Sequence[LabelledMetric]
    is_share: bool

    @property
    def unreplicated(self) -> bool:
        """Return whether there is only one conversation or history. Its turns then have to serve as the units."""
        return len(self.replicates) == 1 and self.replicates[0].judged.unreplicated

    @property
    def unit(self) -> str:
        groups = self.replicates[0].judged.groups
        return "turns" if self.unreplicated else groups.name if groups else "cases"

    @property
    def labels(self) -> int:
        return sum(one.label is not None for one in self._observations)

    @property
    def complete(self) -> bool:
        return self.labels == self._rated

    @property
    def rough(self) -> bool:
        return self.labels < min(ENOUGH_LABELS, self._rated)

    @cached_property
    def corrected(self) -> Corrected | None:
        return prediction_powered(self._observations, self.replicates[0].pooled)

    @property
    def value(self) -> float | None:
        return self._within_range(self.corrected.value) if self.corrected else None

    @property
    def interval(self) -> Interval:
        if self.corrected is None or (margin := self.corrected.margin) is None:
            return None, None
        centre = self._within_range(self.corrected.value)
        return self._within_range(centre - margin), self._within_range(centre + margin)

    @property
    def note(self) -> str:
        labelled = f"People labelled {self.labels} of {self._rated} judged items"
        if self.corrected is None:
            return f"{labelled}: too few, as a correction takes {min(FEWEST_LABELS, self._rated)}."
        note = f"{labelled}{f', and under {ENOUGH_LABELS} give only a rough figure' if self.rough else ''}."
        if self.unreplicated:
            return f"{note} The interval is over this one conversation's turns, and says nothing of another."
        return f"{note} The interval is over {self.corrected.units} {self.unit}."

    @property
    def _rated(self) -> int:
        return sum(not one.in_code for one in self._observations)

    @cached_property
    def _observations(self) -> list[ScoredItem]:
        observations = []
        for index, replicate in enumerate(self.replicates):
            settled = {item.key: item for item in replicate.settled}
            for item in replicate.items:
                known = settled.get(item.key)
                in_code = known is not None and known.in_code
                label = known.value if known and not in_code else None
                observations.append(ScoredItem(self._unit_of(item, index), item.value or 0, label, in_code))
        return observations

    def _unit_of(self, item: Item, index: int) -> Hashable:
        """Return the item's independent unit.

        A case is the same unit in every seed, but each seed has its own conversations and histories.
        """
        replicate = self.replicates[index]
        if self.unreplicated:
            return item.key
        if replicate.judged.groups is None:
            return item.group if replicate.pooled else item.key
        return index, item.group if replicate.has_groups else None

    def _within_range(self, value: float) -> float:
        return min(1, max(0, value)) if self.is_share else value
