"""Estimates the mean score that people would give, from a judge's scores and people's labels of a random sample.

This is prediction-powered inference (Angelopoulos, Bates, Fannjiang, Jordan and Zrnic 2023). The weight on the judge
is tuned as in PPI++ (Angelopoulos, Duchi and Zrnic 2023). Here the labelled items are among the judged ones, and
items may come in groups, so the variance is taken across independent units.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import covariance, fmean

import numpy as np

from identity_eval.stats.estimates import t_quantile, varies
from identity_eval.stats.inference import SamplingVariance, Test, t_test, welch

FEWEST_LABELS = 5
# With fewer, the interval is rough.
ENOUGH_LABELS = 20

# A few labels can all agree with the judge by luck. The variance allows for this many errors not yet seen, and for
# up to one more where nearly all labels are alike. It was set by simulation: see tests/benchmarks/correction.py.
_UNSEEN_ERRORS = 0.2


@dataclass(frozen=True)
class ScoredItem:
    """Holds the judge's score of one item, and people's label if they gave one."""

    # The independent unit that it belongs to.
    unit: Hashable
    score: float
    label: float | None = None
    # An item that was read in code needs no correction, and says nothing of the judge.
    in_code: bool = False


@dataclass(frozen=True)
class Corrected:
    """Holds an estimate over `units` independent units, with its standard error and degrees of freedom."""

    value: float
    error: float
    degrees_of_freedom: int
    units: int

    @property
    def margin(self) -> float | None:
        """Return half the width of the 95% interval, or None if nothing varies."""
        return t_quantile(self.degrees_of_freedom) * self.error if self.error > 1e-12 else None


def prediction_powered(observations: Sequence[ScoredItem], pooled: bool = False) -> Corrected | None:
    """Estimate the mean that people would give. This is the mean of the units' means or, if `pooled`, of all items.

    Return None if there are fewer than `FEWEST_LABELS` labels, unless every item has one.
    """
    judged = [one for one in observations if not one.in_code]
    scores = [one.score for one in judged if one.label is not None]
    labels = [one.label for one in judged if one.label is not None]
    if not labels or len(labels) < min(FEWEST_LABELS, len(judged)):
        return None
    weight = _weight_on_judge(scores, labels, [one.score for one in judged])
    residuals = [label - weight * score for score, label in zip(scores, labels, strict=True)]
    mean_residual, items_per_label = fmean(residuals), len(judged) / len(labels)

    def contribution(one: ScoredItem) -> float:
        """Return the item's expected label.

        A labelled item also adds its residual, scaled up to all the items that it represents.
        """
        if one.in_code:
            return one.score
        expected = weight * one.score + mean_residual
        return expected if one.label is None else expected + items_per_label * (one.label - expected)

    by_unit = defaultdict(list)
    for one in observations:
        by_unit[one.unit].append(contribution(one))
    means = _weighted_by_size(by_unit.values()) if pooled else [fmean(own) for own in by_unit.values()]
    if len(means) < 2:
        return Corrected(means[0], error=0, degrees_of_freedom=0, units=1)
    squared_error, degrees_of_freedom = _variance(means) / len(means), len(means) - 1
    if len(labels) < len(judged):
        share_judged = len(judged) / len(observations)
        squared_error += (
            _small_sample_variance(residuals, labels) * (1 / len(labels) - 1 / len(judged)) * share_judged**2
        )
        degrees_of_freedom = min(degrees_of_freedom, len(labels) - 2)
    return Corrected(fmean(means), math.sqrt(squared_error), degrees_of_freedom, len(means))


def difference(first: Corrected, second: Corrected) -> Test:
    """Test the difference `second` minus `first`. Each needs two or more units."""
    if first.margin is None and second.margin is None:
        return welch([first.value] * first.units, [second.value] * second.units)
    sides = [SamplingVariance(one.error**2, one.degrees_of_freedom, one.units) for one in (first, second)]
    return t_test("prediction-powered Welch", second.value - first.value, *sides)


def _weight_on_judge(scores: Sequence[float], labels: Sequence[float], all_scores: Sequence[float]) -> float:
    """Return how much to rely on the judge: 0 if its scores say nothing about the labels, 1 if they follow them.

    This is the regression slope of labels on scores. To keep it stable with few labels, two imaginary items are
    added on which the judge is right.
    """
    if len(labels) < 2 or not varies(all_scores):
        return 1
    imagined, real = 2 * _variance(all_scores), len(labels) - 1
    slope = (real * covariance(scores, labels) + imagined) / (real * _variance(scores) + imagined)
    return min(1, max(0, slope))


def _small_sample_variance(residuals: Sequence[float], labels: Sequence[float]) -> float:
    """Return the extra variance to add when there are few labels.

    They understate the variance, because the weight was fitted to them and rare errors of the judge may not be among
    them.
    """
    levels = sorted({0, 1, *(round(label, 9) for label in labels)})
    smallest_error = min(higher - lower for lower, higher in pairwise(levels))
    imbalance = min(1, (1 - 2 * fmean(labels)) ** 2)
    return (2 * _variance(residuals) + (_UNSEEN_ERRORS + imbalance) * smallest_error**2) / (
        len(residuals) - 2
    )


def _weighted_by_size(units: Collection[Sequence[float]]) -> list[float]:
    """Return each unit's mean, with its distance from the pooled mean scaled by the unit's size.

    The results average to the pooled mean.
    """
    size = sum(map(len, units))
    overall = sum(map(sum, units)) / size
    return [overall + (fmean(own) - overall) * len(own) * len(units) / size for own in units]


def _variance(values: Sequence[float]) -> float:
    return float(np.var(values, ddof=1))
