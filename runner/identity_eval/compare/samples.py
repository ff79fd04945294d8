"""Collects a variant's independent units for one metric, and estimates the metric from them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from statistics import fmean

from identity_eval.compare.runs import Instrument, StoredRun, grouped
from identity_eval.compare.variants import Variant
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.core.schema import Frozen
from identity_eval.stats.estimates import Interval, bootstrap, t_interval, varies, wilson
from identity_eval.stats.labelled import LabelledMetric, LabelledSample
from identity_eval.stats.stratified import StratifiedSample


class Estimate(Frozen):
    """Holds a value over `n` units, with its 95% interval."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0


@dataclass(frozen=True)
class Sample:
    """Holds one metric from each replicate to which it applies. Seeds that said the same are one replicate."""

    replicates: tuple[Metric, ...]
    # For a corrected metric. Its seeds share their labels, so their values are not averaged but made anew.
    labelled: LabelledSample | StratifiedSample | None = None
    # The run behind each replicate.
    runs: tuple[StoredRun, ...] = ()
    # Whether any seed was left out as a copy of another.
    has_copies: bool = False

    @classmethod
    def of(cls, variant: Variant, name: str) -> "Sample":
        having = [run for run in variant.runs if name in run.metrics and run.metrics[name].applicable]
        groups = [own for same in variant.copies if (own := [run for run in same if run in having])]
        groups = list(_with_new_histories(groups, name)) if len(groups) > 1 else groups
        runs = tuple(run for same in groups for run in _counted(same, name))
        sample = cls(tuple(run.metrics[name] for run in runs), _labelled(groups, name), runs)
        if variant.hardly_varies and sample._is_one_value:
            sample = cls(sample.replicates[:1], runs=runs[:1])
        return replace(sample, has_copies=len(sample.runs) < len(having))

    @property
    def _is_one_value(self) -> bool:
        """Whether seeds are its units, and all have the same value."""
        is_whole = len(self.seeds) == len(self.replicates)
        return is_whole and not (self.labelled or self.has_cases or varies(self.seeds))

    @staticmethod
    def on_one_basis(first: "Sample", second: "Sample") -> tuple["Sample", "Sample"]:
        """Leave out what is new in one sample's basis, or in both, if the two then have the same basis."""
        choices = product((first, first._without_new()), (second, second._without_new()))
        return next(((one, other) for one, other in choices if one.bases == other.bases), (first, second))

    def _without_new(self) -> "Sample":
        if self.labelled:
            return self
        # The runner marks only the outer metric with its judge and trust.
        return replace(
            self,
            replicates=tuple(
                metric.without_new.changed(trusted=metric.trusted, doubt=metric.doubt)
                if metric.without_new
                else metric
                for metric in self.replicates
            ),
        )

    @property
    def looked(self) -> bool:
        """Whether a run looked at its results as it went, so that only a test that allows for that is valid."""
        return any(metric.stop for metric in self.replicates)

    @property
    def is_share(self) -> bool:
        return all(metric.is_share for metric in self.replicates)

    @cached_property
    def repeats(self) -> dict[str, list[float]]:
        """Return each case's scores, one for each seed that scored it."""
        by_case: dict[str, list[float]] = defaultdict(list)
        for metric in self.replicates:
            for item in metric.items:
                by_case[item.id] += scored([item.value])
        return by_case

    @cached_property
    def distinct_repeats(self) -> dict[str, list[float]]:
        """Return each case's scores, one for each different conversation that the seeds had in it."""
        if len(self.runs) == 1:
            return self.repeats
        by_case: dict[str, dict[Hashable, float]] = defaultdict(dict)
        for run, metric in zip(self.runs, self.replicates, strict=True):
            for item in metric.items:
                if item.value is not None:
                    by_case[item.id].setdefault(run.said.behind(item) or run, item.value)
        return {case: list(scores.values()) for case, scores in by_case.items()}

    @property
    def bases(self) -> set[str | None]:
        return {metric.basis for metric in self.replicates}

    @property
    def trusted(self) -> bool:
        return all(metric.trusted for metric in self.replicates)

    @property
    def on_judges_scale(self) -> bool:
        """Return whether the metric depends on which judge was used.

        It does not if it was computed in code, or corrected with people's labels.
        """
        return not all(metric.in_code or metric.correction for metric in self.replicates)

    @property
    def is_estimated(self) -> bool:
        """Return whether it is a corrected figure of which people labelled only a part."""
        return self.labelled is not None and not self.labelled.complete

    @property
    def is_p_value(self) -> bool:
        return any(metric.kind == "p_value" for metric in self.replicates)

    @property
    def has_cases(self) -> bool:
        return all(metric.paired and metric.items for metric in self.replicates)

    @property
    def seeds(self) -> list[float]:
        return [metric.value for metric in self.replicates if metric.value is not None]

    @cached_property
    def cases(self) -> dict[str, float | None]:
        """Return each case's mean over the seeds that scored it."""
        return _means((item.id, item.value) for metric in self.replicates for item in metric.items)

    @cached_property
    def group_means(self) -> list[float]:
        """Return the mean of each history or other group, in all seeds. Copies count once.

        The list is empty unless the metric is the mean of these groups.
        """
        means: dict[Hashable, float] = {}
        for run, metric in zip(self.runs, self.replicates, strict=True):
            in_groups = ((item.group, item.value) for item in metric.items if item.group is not None)
            own = {group: mean for group, mean in _means(in_groups).items() if mean is not None}
            if not own or metric.groups is None or metric.groups.count != len(own):
                return []
            said = run.said.in_groups(metric)
            for group, mean in own.items():
                means.setdefault(said.get(group, (run, group)), mean)
        return list(means.values())

    @property
    def group_name(self) -> str:
        return next((metric.groups.name for metric in self.replicates if metric.groups), "")

    @property
    def lost_share(self) -> float:
        lost = sum(metric.unscored for metric in self.replicates)
        return lost / (lost + sum(metric.n for metric in self.replicates)) if lost else 0

    def estimate(self) -> Estimate:
        if self.labelled and (len(self.replicates) > 1 or self.has_copies) and not self.has_cases:
            return over_labelled(self.labelled)
        if len(self.replicates) == 1:
            only = self.replicates[0]
            return Estimate(value=only.value, low=only.low, high=only.high, n=only.n)
        if self.has_cases:
            return self.over_cases(scored(self.cases.values()))
        return self.bounded(over_replicates(self.seeds))

    def over_cases(self, values: list[float]) -> Estimate:
        """Estimate the metric from its cases' scores, with a Wilson interval if it is a share of them."""
        # Scores of 0 and 1 may also be differences. Older runs mark no share, but a share has an interval from 0 up.
        is_share = all(one.is_share or (one.low is not None and one.low >= 0) for one in self.replicates)
        is_counted = is_share and set(values) <= {0, 1}
        return _estimate(values, wilson(int(sum(values)), len(values)) if is_counted else bootstrap(values))

    @property
    def is_from_0_to_1(self) -> bool:
        """Whether it is a share, or a mean over groups of scores that all lie between 0 and 1."""
        scores = scored(item.value for metric in self.replicates for item in metric.items)
        is_grouped = all(metric.groups for metric in self.replicates)
        return self.is_share or (is_grouped and bool(scores) and all(0 <= score <= 1 for score in scores))

    def bounded(self, estimate: Estimate) -> Estimate:
        """Clip the interval to the range of the scores: from 0, or from 0 to 1.

        A t interval can go outside that range.
        """
        scores = scored(item.value for metric in self.replicates for item in metric.items)
        if estimate.low is None or estimate.high is None or min(scores, default=-1) < 0:
            return estimate
        high = min(estimate.high, 1) if self.is_from_0_to_1 else estimate.high
        return estimate.model_copy(update={"low": max(estimate.low, 0), "high": high})


def over_replicates(values: list[float]) -> Estimate:
    return _estimate(values, t_interval(values))


def over_labelled(sample: LabelledSample | StratifiedSample) -> Estimate:
    if sample.corrected is None:
        return Estimate(value=None)
    low, high = sample.interval
    return Estimate(
        value=sample.value, low=low, high=high, n=1 if sample.unreplicated else sample.corrected.units
    )


def scored(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _with_new_histories(groups: Iterable[list[StoredRun]], name: str) -> Iterator[list[StoredRun]]:
    """Leave out each seed whose histories for this metric are all copies of earlier seeds' histories."""
    seen: set[str] = set()
    for copies in groups:
        metrics = copies[0].metrics
        correction = metrics[name].correction
        histories = set(copies[0].said.in_groups(metrics[correction.of if correction else name]).values())
        if not histories or histories - seen:
            yield copies
        seen |= histories


def _counted(copies: Sequence[StoredRun], name: str) -> list[StoredRun]:
    """Return the runs that count for a metric, of several in which the agent said the same.

    That is one, since a judge's second opinion is no replicate. But a score from code that differs all the same
    measures something besides the replies, such as the agent's stores.
    """
    first = copies[0].metrics[name]
    if first.correction:
        return [max(copies, key=lambda run: len(run.metrics[name].items))]
    if first.kind != "score" or (copies[0].instruments.get(name, Instrument()).judge and not first.in_code):
        return [copies[0]]
    whole = (run for run in copies if run.metrics[name].unscored == first.unscored)
    return [same[0] for same in grouped(whole, lambda run: run.metrics[name].value)]


def _labelled(groups: Sequence[Sequence[StoredRun]], name: str) -> LabelledSample | StratifiedSample | None:
    runs = [_counted(copies, name)[0] for copies in groups]
    if whole := [one for run in runs if (one := run.metrics[name].correction) and one.strata]:
        return StratifiedSample(whole)
    replicates, is_share = [], True
    for run, copies in zip(runs, groups, strict=True):
        if (correction := run.metrics[name].correction) and not correction.overrules:
            replicates.append(LabelledMetric(run.metrics[correction.of], _settled_in_any(copies, name)))
            is_share = is_share and correction.is_share
    return LabelledSample(replicates, is_share) if replicates else None


def _settled_in_any(copies: Sequence[StoredRun], name: str) -> list[Item]:
    """Return the labelled items of all copies. A reply that was labelled in several has one label, their mean."""
    items = (item for run in copies for item in run.metrics[name].items if item.value is not None)
    return [
        same[0].model_copy(update={"value": fmean(scored(item.value for item in same))})
        for same in grouped(items, lambda item: item.key)
    ]


def _estimate(values: list[float], interval: Interval) -> Estimate:
    return Estimate(value=fmean(values) if values else None, low=interval[0], high=interval[1], n=len(values))


def _means(values: Iterable[tuple[str, float | None]]) -> dict[str, float | None]:
    by_key: dict[str, list[float]] = defaultdict(list)
    for key, value in values:
        by_key[key] += scored([value])
    return {key: fmean(own) if own else None for key, own in by_key.items()}
