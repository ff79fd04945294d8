"""The mean that people would give, from a judge's scores of all items and people's of a random few.

This is prediction-powered inference (Angelopoulos, Bates, Fannjiang, Jordan and Zrnic 2023), with the weight on the
judge tuned as in PPI++ (Angelopoulos, Duchi and Zrnic 2023). Here the labelled items are among the judged ones, and
items may come in groups, so the variance is taken across independent units.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import covariance, fmean

import numpy as np

from identity_eval.stats.estimates import varies
from identity_eval.stats.inference import SquaredError, Test, t_test, welch

FEWEST_LABELS = 5
# With fewer, the interval is rough.
ENOUGH_LABELS = 20

# A few labels can all agree with the judge by luck. The variance allows for this many misses not yet seen, and for
# up to one more where nearly all labels are alike. It was set by simulation: see tests/benchmarks/correction.py.
_UNSEEN_MISSES = 0.2


@dataclass(frozen=True)
class Observation:
    """One item's score, with people's score of it where they gave one."""

    # The independent unit that it belongs to.
    unit: Hashable
    score: float
    label: float | None = None
    # An item that was read in code needs no correction, and says nothing of the judge.
    in_code: bool = False


@dataclass(frozen=True)
class Corrected:
    """An estimate over `units` independent units, with its standard error and that error's degrees of freedom."""

    value: float
    error: float
    freedom: int
    units: int

    @property
    def margin(self) -> float | None:
        """Half of the 95% interval. None where nothing varies."""
        from scipy.stats import t

        return float(t.isf(0.025, self.freedom)) * self.error if self.error > 1e-12 else None


def prediction_powered(observations: Sequence[Observation], pooled: bool = False) -> Corrected | None:
    """The mean of the units' means or, if `pooled`, of all items.

    None with fewer than `FEWEST_LABELS` labels, unless all items have one.
    """
    judged = [one for one in observations if not one.in_code]
    scores = [one.score for one in judged if one.label is not None]
    labels = [one.label for one in judged if one.label is not None]
    if not labels or len(labels) < min(FEWEST_LABELS, len(judged)):
        return None
    weight = _weight_on_judge(scores, labels, [one.score for one in judged])
    gaps = [label - weight * score for score, label in zip(scores, labels, strict=True)]
    mean_gap, items_per_label = fmean(gaps), len(judged) / len(labels)

    def contribution(one: Observation) -> float:
        """The label expected of the item. A labelled item adds its surprise, for all that it stands for."""
        if one.in_code:
            return one.score
        expected = weight * one.score + mean_gap
        return expected if one.label is None else expected + items_per_label * (one.label - expected)

    by_unit = defaultdict(list)
    for one in observations:
        by_unit[one.unit].append(contribution(one))
    means = _weighted_by_size(by_unit.values()) if pooled else [fmean(own) for own in by_unit.values()]
    if len(means) < 2:
        return Corrected(means[0], error=0, freedom=0, units=1)
    squared_error, freedom = _variance(means) / len(means), len(means) - 1
    if len(labels) < len(judged):
        share_judged = len(judged) / len(observations)
        squared_error += _allowance(gaps, labels) * (1 / len(labels) - 1 / len(judged)) * share_judged**2
        freedom = min(freedom, len(labels) - 2)
    return Corrected(fmean(means), math.sqrt(squared_error), freedom, len(means))


def difference(first: Corrected, second: Corrected) -> Test:
    """Tests `second` less `first`, each with two or more units."""
    if first.margin is None and second.margin is None:
        return welch([first.value] * first.units, [second.value] * second.units)
    sides = [SquaredError(one.error**2, one.freedom, one.units) for one in (first, second)]
    return t_test("prediction-powered Welch", second.value - first.value, *sides)


def _weight_on_judge(scores: Sequence[float], labels: Sequence[float], all_scores: Sequence[float]) -> float:
    """From 0 for a judge whose scores say nothing of the labels, to 1 for one whose scores track them.

    It is the slope of labels on scores, steadied by two imagined items on which the judge is right.
    """
    if len(labels) < 2 or not varies(all_scores):
        return 1
    imagined, real = 2 * _variance(all_scores), len(labels) - 1
    slope = (real * covariance(scores, labels) + imagined) / (real * _variance(scores) + imagined)
    return min(1, max(0, slope))


def _allowance(gaps: Sequence[float], labels: Sequence[float]) -> float:
    """What few labels hide of the gaps' variance: the weight was fitted to them, and rare misses go unseen."""
    levels = sorted({0, 1, *(round(label, 9) for label in labels)})
    smallest_miss = min(higher - lower for lower, higher in pairwise(levels))
    lopsidedness = min(1, (1 - 2 * fmean(labels)) ** 2)
    return (2 * _variance(gaps) + (_UNSEEN_MISSES + lopsidedness) * smallest_miss**2) / (len(gaps) - 2)


def _weighted_by_size(units: Collection[Sequence[float]]) -> list[float]:
    """Each unit's mean, moved from the pooled mean as far as its size makes it count. They average to that mean."""
    size = sum(map(len, units))
    overall = sum(map(sum, units)) / size
    return [overall + (fmean(own) - overall) * len(own) * len(units) / size for own in units]


def _variance(values: Sequence[float]) -> float:
    return float(np.var(values, ddof=1))
