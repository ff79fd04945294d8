"""Collects a variant's independent units for one metric, and estimates the metric from them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from statistics import fmean

from identity_eval.comparing.runs import StoredRun
from identity_eval.comparing.variants import Variant
from identity_eval.core.metric import Metric
from identity_eval.core.schema import Frozen
from identity_eval.stats.estimates import Interval, bootstrap, t_interval, wilson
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
    """Holds one metric from each replicate to which it applies."""

    replicates: tuple[Metric, ...]
    # For a corrected metric. Its seeds share their labels, so their values are not averaged but made anew.
    labelled: LabelledSample | StratifiedSample | None = None

    @classmethod
    def of(cls, variant: Variant, name: str) -> "Sample":
        runs = [run for run in variant.runs if name in run.metrics and run.metrics[name].applicable]
        return cls(tuple(run.metrics[name] for run in runs), _labelled(runs, name))

    @staticmethod
    def on_one_basis(first: "Sample", second: "Sample") -> tuple["Sample", "Sample"]:
        """Leave out what is new in one sample's basis, or in both, if the two then have the same basis."""
        choices = product((first, first._without_new()), (second, second._without_new()))
        return next(((one, other) for one, other in choices if one.bases == other.bases), (first, second))

    def _without_new(self) -> "Sample":
        if self.labelled:
            return self
        # The runner marks only the outer metric with its judge and trust.
        return Sample(
            tuple(
                metric.without_new.changed(trusted=metric.trusted, doubt=metric.doubt)
                if metric.without_new
                else metric
                for metric in self.replicates
            )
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
        """Return the mean of each history or other group, in all seeds.

        The list is empty unless the metric is the mean of these groups.
        """
        means: list[float] = []
        for metric in self.replicates:
            in_groups = ((item.group, item.value) for item in metric.items if item.group is not None)
            own = scored(_means(in_groups).values())
            if not own or metric.groups is None or metric.groups.count != len(own):
                return []
            means += own
        return means

    @property
    def group_name(self) -> str:
        return next((metric.groups.name for metric in self.replicates if metric.groups), "")

    @property
    def lost_share(self) -> float:
        lost = sum(metric.unscored for metric in self.replicates)
        return lost / (lost + sum(metric.n for metric in self.replicates)) if lost else 0

    def estimate(self) -> Estimate:
        if self.labelled and len(self.replicates) > 1 and not self.has_cases:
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


def _labelled(runs: Sequence[StoredRun], name: str) -> LabelledSample | StratifiedSample | None:
    if whole := [one for run in runs if (one := run.metrics[name].correction) and one.strata]:
        return StratifiedSample(whole)
    replicates, is_share = [], True
    for run in runs:
        if (correction := run.metrics[name].correction) and not correction.overrules:
            replicates.append(LabelledMetric(run.metrics[correction.of], run.metrics[name].items))
            is_share = is_share and correction.is_share
    return LabelledSample(replicates, is_share) if replicates else None


def _estimate(values: list[float], interval: Interval) -> Estimate:
    return Estimate(value=fmean(values) if values else None, low=interval[0], high=interval[1], n=len(values))


def _means(values: Iterable[tuple[str, float | None]]) -> dict[str, float | None]:
    by_key: dict[str, list[float]] = defaultdict(list)
    for key, value in values:
        by_key[key] += scored([value])
    return {key: fmean(own) if own else None for key, own in by_key.items()}
