"""Draws a variant's sample of one metric, and estimates the metric from it.

A sample holds only independent evidence: a seed, a history or a scenario in which the agent said the same as in an
earlier one counts once.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

from identity_eval.compare.runs import Instrument, StoredRun, grouped
from identity_eval.compare.variants import Variant
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric, Unit
from identity_eval.core.schema import Frozen
from identity_eval.stats.estimates import Interval, bootstrap, t_interval, varies, wilson
from identity_eval.stats.labelled import LabelledMetric, LabelledSample
from identity_eval.stats.stratified import StratifiedSample

Labelled = LabelledSample | StratifiedSample
SampleUnit = Unit | Literal["labels"]


class Estimate(Frozen):
    """Holds a value over `n` units, with its 95% interval."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0


@dataclass(frozen=True)
class Sample:
    """Holds one metric from each replicate to which it applies."""

    variant: Variant
    replicates: tuple[Metric, ...]
    # The run behind each replicate.
    runs: tuple[StoredRun, ...]
    # Whether any seed was left out as a copy of another.
    has_copies: bool
    # For a corrected metric. Its seeds share their labels, so their values are not averaged but made anew.
    labelled: Labelled | None

    @classmethod
    def of(cls, variant: Variant, name: str) -> "Sample":
        having = [run for run in variant.runs if name in run.metrics and run.metrics[name].applicable]
        copies = [own for same in variant.copies if (own := [run for run in same if run in having])]
        copies = list(_with_new_histories(copies, name)) if len(copies) > 1 else copies
        runs = tuple(run for same in copies for run in _counted(same, name))
        replicates = tuple(run.metrics[name] for run in runs)
        sample = cls(variant, replicates, runs, len(runs) < len(having), _labelled(copies, name))
        if variant.hardly_varies and len(runs) > 1 and sample._is_one_value:
            return replace(sample, replicates=replicates[:1], runs=runs[:1], has_copies=True)
        return sample

    @property
    def _is_one_value(self) -> bool:
        """Whether seeds are its units, and all have the same value."""
        is_whole = len(self.seeds) == len(self.replicates)
        return is_whole and not self.units & {"cases", "labels"} and not varies(self.seeds)

    def without_new(self) -> "Sample":
        """Return the sample without what is new in its basis."""
        # The runner marks only the outer metric with its judge and trust.
        older = tuple(
            one.without_new.changed(trusted=one.trusted, doubt=one.doubt) if one.without_new else one
            for one in self.replicates
        )
        return self if self.labelled else replace(self, replicates=older)

    @cached_property
    def units(self) -> set[SampleUnit]:
        """Return the units in which it can be tested: seeds, what all replicates declare, and people's labels."""
        declared: set[SampleUnit] = {metric.unit for metric in self.replicates}
        units = declared if len(declared) == 1 else set()
        return units | ({"seeds", "labels"} if self.labelled else {"seeds"})

    @property
    def seeds(self) -> list[float]:
        return scored(metric.value for metric in self.replicates)

    @cached_property
    def repeats(self) -> dict[str, list[float]]:
        """Return each case's scores, one for each seed that scored it."""
        return _scores_by((item.id, item.value) for item in self._items)

    @cached_property
    def distinct_repeats(self) -> dict[str, list[float]]:
        """Return each case's scores, one for each different conversation that the seeds had in it."""
        if len(self.runs) == 1:
            return self.repeats
        scores: dict[tuple[str, Hashable], float] = {}
        for run, metric in zip(self.runs, self.replicates, strict=True):
            for item in metric.items:
                if item.value is not None:
                    scores.setdefault((item.id, run.said.behind(item) or run), item.value)
        return _scores_by((case, score) for (case, _), score in scores.items())

    @cached_property
    def cases(self) -> dict[str, float | None]:
        """Return each case's mean over the seeds that scored it."""
        return {case: fmean(own) if own else None for case, own in self.repeats.items()}

    @cached_property
    def idle(self) -> set[str]:
        """Return the cases that put nothing at stake in any seed."""
        return self.cases.keys() - {item.id for item in self._items if not item.idle}

    @cached_property
    def group_means(self) -> list[float]:
        """Return the mean of each different history or other group, in all seeds.

        The list is empty unless the metric is the mean of these groups.
        """
        means: dict[Hashable, float] = {}
        for run, metric in zip(self.runs, self.replicates, strict=True):
            by_group = _scores_by((item.group, item.value) for item in metric.items if item.group is not None)
            own = {group: fmean(scores) for group, scores in by_group.items() if scores}
            if not own or metric.groups is None or metric.groups.count != len(own):
                return []
            said = run.said.in_groups(metric)
            for group, mean in own.items():
                means.setdefault(said.get(group, (run, group)), mean)
        return list(means.values())

    @property
    def _items(self) -> Iterator[Item]:
        return (item for metric in self.replicates for item in metric.items)

    @property
    def bases(self) -> set[str | None]:
        return {metric.basis for metric in self.replicates}

    @property
    def on_judges_scale(self) -> bool:
        """Whether it depends on which judge was used. A score from code, or one that people corrected, does not."""
        return not all(metric.in_code or metric.correction for metric in self.replicates)

    @property
    def is_share(self) -> bool:
        return all(metric.is_share for metric in self.replicates)

    @property
    def is_from_0_to_1(self) -> bool:
        """Whether it is a share, or a mean over groups of scores that all lie between 0 and 1."""
        scores = scored(item.value for item in self._items)
        is_grouped = all(metric.groups for metric in self.replicates)
        return self.is_share or (is_grouped and bool(scores) and all(0 <= score <= 1 for score in scores))

    @property
    def lost_share(self) -> float:
        lost = sum(metric.unscored for metric in self.replicates)
        return lost / (lost + sum(metric.n for metric in self.replicates)) if lost else 0

    def estimate(self) -> Estimate:
        if self.labelled and "cases" not in self.units and (len(self.replicates) > 1 or self.has_copies):
            return over_labelled(self.labelled)
        if len(self.replicates) == 1:
            only = self.replicates[0]
            return Estimate(value=only.value, low=only.low, high=only.high, n=only.n)
        if "cases" in self.units:
            return self.over_cases(scored(self.cases.values()))
        return self.bounded(over_replicates(self.seeds))

    def over_cases(self, values: list[float]) -> Estimate:
        """Estimate the metric from its cases' scores, with a Wilson interval if it is a share of them."""
        # Scores of 0 and 1 may also be differences. A mean whose interval starts at 0 or above is taken for a share.
        is_share = all(one.is_share or (one.low is not None and one.low >= 0) for one in self.replicates)
        is_counted = is_share and set(values) <= {0, 1}
        return _estimate(values, wilson(int(sum(values)), len(values)) if is_counted else bootstrap(values))

    def bounded(self, estimate: Estimate) -> Estimate:
        """Clip the interval to the range of the scores: from 0, or from 0 to 1. A t interval can leave it."""
        lowest = min(scored(item.value for item in self._items), default=-1)
        if estimate.low is None or estimate.high is None or lowest < 0:
            return estimate
        high = min(estimate.high, 1) if self.is_from_0_to_1 else estimate.high
        return estimate.model_copy(update={"low": max(estimate.low, 0), "high": high})


def over_replicates(values: list[float]) -> Estimate:
    return _estimate(values, t_interval(values))


def over_labelled(sample: Labelled) -> Estimate:
    if sample.corrected is None:
        return Estimate(value=None)
    low, high = sample.interval
    units = 1 if sample.unreplicated else sample.corrected.units
    return Estimate(value=sample.value, low=low, high=high, n=units)


def scored(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _with_new_histories(copies: Iterable[list[StoredRun]], name: str) -> Iterator[list[StoredRun]]:
    """Leave out each seed whose histories for this metric are all copies of earlier seeds' histories."""
    seen: set[str] = set()
    for same in copies:
        metrics = same[0].metrics
        correction = metrics[name].correction
        histories = set(same[0].said.in_groups(metrics[correction.of if correction else name]).values())
        if not histories or histories - seen:
            yield same
        seen |= histories


def _counted(same: Sequence[StoredRun], name: str) -> list[StoredRun]:
    """Return the runs that count for a metric, of several in which the agent said the same.

    That is one, since a judge's second opinion is no replicate. But a score from code that differs all the same
    measures something besides the replies, such as the agent's stores.
    """
    first = same[0].metrics[name]
    if first.correction:
        return [max(same, key=lambda run: len(run.metrics[name].items))]
    if first.kind != "score" or (same[0].instruments.get(name, Instrument()).judge and not first.in_code):
        return [same[0]]
    whole = (run for run in same if run.metrics[name].unscored == first.unscored)
    return [equal[0] for equal in grouped(whole, lambda run: run.metrics[name].value)]


def _labelled(copies: Sequence[Sequence[StoredRun]], name: str) -> Labelled | None:
    runs = [_counted(same, name)[0] for same in copies]
    if whole := [one for run in runs if (one := run.metrics[name].correction) and one.strata]:
        return StratifiedSample(whole)
    replicates, is_share = [], True
    for run, same in zip(runs, copies, strict=True):
        if (correction := run.metrics[name].correction) and not correction.overrules:
            replicates.append(LabelledMetric(run.metrics[correction.of], _settled_in_any(same, name)))
            is_share = is_share and correction.is_share
    return LabelledSample(replicates, is_share) if replicates else None


def _settled_in_any(same: Sequence[StoredRun], name: str) -> list[Item]:
    """Return the labelled items of all copies. A reply that was labelled in several has one label, their mean."""
    items = (item for run in same for item in run.metrics[name].items if item.value is not None)
    return [
        labels[0].model_copy(update={"value": fmean(scored(item.value for item in labels))})
        for labels in grouped(items, lambda item: item.key)
    ]


def _estimate(values: list[float], interval: Interval) -> Estimate:
    return Estimate(value=fmean(values) if values else None, low=interval[0], high=interval[1], n=len(values))


def _scores_by(values: Iterable[tuple[str, float | None]]) -> dict[str, list[float]]:
    """Collect the scores under each key. A key whose values are all unscored gets an empty list."""
    scores: dict[str, list[float]] = defaultdict(list)
    for key, value in values:
        scores[key] += scored([value])
    return scores
