"""Computes estimates with their 95% intervals.

Each function takes `Item`s or plain values, and None means unscored. It also declares the metric's unit: `paired` for
independent cases, and `groups` for conversations or histories.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean, stdev
from typing import Any

import numpy as np

from identity_eval.core.item import Item
from identity_eval.core.metric import Groups, Metric, not_applicable

Scores = Iterable[Item | float | None]
Interval = tuple[float, float] | tuple[None, None]

RESAMPLES = 9_999

# Keeps a block of resamples to a few megabytes, however many cases there are.
_BLOCK_VALUES = 500_000
_TOLERANCE = 1e-12


def proportion(scores: Scores) -> Metric:
    """Return the share of independent cases that score 1, with a Wilson interval.

    Every score must be 0, 1 or None.
    """
    items, values = _split(scores)
    if any(value not in (0, 1) for value in values):
        raise ValueError("a proportion takes only 0 and 1")
    return _mean_of(items, values, wilson(int(sum(values)), len(values)), paired=True, is_share=True)


def mean(scores: Scores) -> Metric:
    """Return the mean over independent cases, with a seeded percentile bootstrap interval."""
    items, values = _split(scores)
    return _mean_of(items, values, bootstrap(values), paired=True)


def within_conversation(scores: Scores) -> Metric:
    """Return the mean over the turns of one conversation. Turns are not independent, so there is no interval."""
    items, values = _split(scores)
    if not items:
        return not_applicable("The script has no turn of this kind.")
    return _mean_of(items, values, (None, None), groups=Groups(name="conversations", count=1))


def across_groups(
    items: Iterable[Item], bounds: tuple[float, float] = (0, 1), name: str = "conversations"
) -> Metric:
    """Return the mean of the groups' means, with a t interval across the groups.

    Each item names its `group`. `name` says what the groups are, and the interval is clipped to `bounds`. The
    metric's `n` counts items, not groups.
    """
    kept, values = _split(items)
    groups: dict[str | None, list[float]] = defaultdict(list)
    for item in kept:
        if item.value is not None:
            groups[item.group].append(item.value)
    means = [fmean(group) for group in groups.values()]
    low, high = t_interval(means)
    interval = (None, None) if low is None or high is None else (max(low, bounds[0]), min(high, bounds[1]))
    value = fmean(means) if means else None
    return _mean_of(kept, values, interval, groups=Groups(name=name, count=len(means))).changed(value=value)


def total(scores: Scores) -> Metric:
    """Return the sum of the scores. A count is exact, so it has no interval."""
    items, values = _split(scores)
    value = sum(values) if values else None
    return Metric(value=value, n=len(values), unscored=len(items) - len(values), items=items)


def wilson(successes: int, n: int) -> Interval:
    """Return the 95% Wilson interval of a proportion."""
    if n == 0:
        return None, None
    z = NormalDist().inv_cdf(0.975)
    middle, margin = successes + z**2 / 2, z * math.sqrt(successes * (n - successes) / n + z**2 / 4)
    low, high = (middle - margin) / (n + z**2), (middle + margin) / (n + z**2)
    return low if successes else 0.0, high if successes < n else 1.0


def bootstrap(values: Sequence[float]) -> Interval:
    """Return a seeded 95% percentile bootstrap interval of the mean. There is none if all values are equal."""
    if not varies(values):
        return None, None
    sample, rng, block = (
        np.asarray(values, dtype=float),
        np.random.default_rng(0),
        max(1, _BLOCK_VALUES // len(values)),
    )
    shapes = ((min(block, RESAMPLES - done), len(values)) for done in range(0, RESAMPLES, block))
    means = np.concatenate([sample[rng.integers(len(values), size=shape)].mean(axis=1) for shape in shapes])
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def t_quantile(degrees_of_freedom: float) -> float:
    """Return the number of standard errors in half of a 95% t interval."""
    # scipy.stats has this, and the intervals above, but takes a second to import.
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))


def t_interval(values: Sequence[float]) -> Interval:
    """Return the 95% t interval of the mean. There is none if all values are equal."""
    if not varies(values):
        return None, None
    margin = t_quantile(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - margin, fmean(values) + margin


def sign_flip_p(differences: Sequence[float]) -> float:
    """Return the one-sided p-value of a permutation test that paired differences are above zero.

    It is exact for up to 13 non-zero differences, and sampled for more.
    """
    values = np.array([d for d in differences if abs(d) > _TOLERANCE])
    n = len(values)
    observed = values.sum() - 1e-9
    if 2**n <= RESAMPLES:
        flips = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
        return float(np.mean((1 - 2 * flips) @ values >= observed))
    rng = np.random.default_rng(0)
    block = max(1, _BLOCK_VALUES // n)
    as_large = 0
    for done in range(0, RESAMPLES, block):
        flips = rng.integers(0, 2, size=(min(block, RESAMPLES - done), n))
        as_large += int(np.sum((1 - 2 * flips) @ values >= observed))
    return (as_large + 1) / (RESAMPLES + 1)


def varies(values: Sequence[float]) -> bool:
    """Return whether the values differ by more than rounding error."""
    return len(values) > 1 and max(values) - min(values) > _TOLERANCE


def _split(scores: Scores) -> tuple[tuple[Item, ...], list[float]]:
    items = tuple(
        score if isinstance(score, Item) else Item(id=str(index), value=score)
        for index, score in enumerate(scores)
    )
    return items, [item.value for item in items if item.value is not None]


def _mean_of(items: tuple[Item, ...], values: list[float], interval: Interval, **unit: Any) -> Metric:
    low, high = interval
    value, n = fmean(values) if values else None, len(values)
    return Metric(value=value, low=low, high=high, n=n, unscored=len(items) - n, items=items, **unit)
