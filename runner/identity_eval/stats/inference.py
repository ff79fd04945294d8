"""Provides two-sided tests of a difference, Holm's correction, and sample size estimates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist, fmean, variance

import numpy as np

from identity_eval.stats.estimates import sign_flip_p, t_quantile, varies, wilson

POWER = 0.8


@dataclass(frozen=True)
class Effect:
    """Holds the size of a difference on a standard scale, and the name of that scale."""

    measure: str
    size: float


@dataclass(frozen=True)
class Test:
    """Holds the result of testing a difference, with its 95% interval if the test gives one."""

    method: str
    p: float
    # The smallest p that this many units could give.
    least_p: float
    # The standard deviation of the difference, with one unit on each side.
    spread: float
    low: float | None = None
    high: float | None = None
    effect: Effect | None = None
    # For an exact test, the smallest p that the units which differ could give.
    floor: float = 0


@dataclass(frozen=True)
class SamplingVariance:
    """Holds the variance of one side's estimate over `units` units, with its degrees of freedom."""

    value: float
    degrees_of_freedom: int
    units: int


def welch(first: Sequence[float], second: Sequence[float]) -> Test:
    """Test the difference `second` minus `first` with Welch's t test. Each side needs at least two values."""
    if not varies(first) and not varies(second):
        # t is undefined here. Of all permutations of the values, at most two separate the sides.
        least = min(1, 2 / math.comb(len(first) + len(second), len(first)))
        differ = varies([first[0], second[0]])
        return Test("exact permutation", least if differ else 1, least if differ else 0, 0)
    # Written out because scipy's ttest_ind warns of lost precision whenever one side is constant.
    errors = [
        SamplingVariance(variance(side) / len(side), len(side) - 1, len(side)) for side in (first, second)
    ]
    return replace(t_test("Welch", fmean(second) - fmean(first), *errors), effect=hedges_g(first, second))


def hedges_g(first: Sequence[float], second: Sequence[float]) -> Effect:
    """Return the difference in pooled standard deviations, corrected for small samples. A side must vary."""
    freedom = len(first) + len(second) - 2
    pooled = sum((len(side) - 1) * variance(side) for side in (first, second)) / freedom
    return Effect(
        "Hedges' g", (1 - 3 / (4 * freedom - 1)) * (fmean(second) - fmean(first)) / math.sqrt(pooled)
    )


def cohens_h(first: float, second: float) -> Effect:
    """Return the difference between two shares, on the arcsine scale."""
    return Effect("Cohen's h", 2 * (math.asin(math.sqrt(second)) - math.asin(math.sqrt(first))))


def fisher(first: Sequence[float], second: Sequence[float]) -> Test:
    """Test the difference `second` minus `first` between two independent samples of 0s and 1s.

    The p-value is from Fisher's exact test. The interval is Newcombe's, which exists even if no value varies.
    """
    from scipy.stats import fisher_exact

    counts = [(int(sum(side)), len(side)) for side in (first, second)]
    p = float(fisher_exact([[ones, size - ones] for ones, size in counts]).pvalue)
    least = float(fisher_exact([[len(first), 0], [0, len(second)]]).pvalue)
    old, new = fmean(first), fmean(second)
    (old_low, old_high), (new_low, new_high) = (wilson(*count) for count in counts)
    low = new - old - math.hypot(new - (new_low or 0), (old_high or 0) - old)
    high = new - old + math.hypot((new_high or 0) - new, old - (old_low or 0))
    return Test(
        "Fisher exact", p, least, math.sqrt(old * (1 - old) + new * (1 - new)), low, high, cohens_h(old, new)
    )


def t_test(method: str, difference: float, *sides: SamplingVariance) -> Test:
    """Run a t test on independent sides, with Satterthwaite's degrees of freedom."""
    from scipy.special import stdtr

    total = sum(side.value for side in sides)
    degrees_of_freedom = total**2 / sum(side.value**2 / side.degrees_of_freedom for side in sides)
    error = math.sqrt(total)
    p = float(2 * stdtr(degrees_of_freedom, -abs(difference) / error))
    margin = t_quantile(degrees_of_freedom) * error
    spread = math.sqrt(sum(side.value * side.units for side in sides))
    return Test(method, p, 0, spread, difference - margin, difference + margin)


def paired(first: Sequence[float], second: Sequence[float]) -> Test:
    """Test the difference `second` minus `first`, case by case. The caller computes the interval with a bootstrap."""
    differences = [b - a for a, b in zip(first, second, strict=True)]
    least = min(1, 2 * 0.5 ** len(differences))
    spread = math.sqrt(variance(differences)) if varies(differences) else 0
    if {*first, *second} <= {0, 1}:
        p = mcnemar(differences.count(-1), differences.count(1))
        effect = cohens_h(fmean(first), fmean(second)) if varies([*first, *second]) else None
        floor = 2 * 0.5 ** sum(map(bool, differences))
        return Test("exact McNemar", p, least, spread, effect=effect, floor=floor)
    dz = Effect("Cohen's dz", fmean(differences) / spread) if spread else None
    upward = differences if fmean(differences) > 0 else [-gap for gap in differences]
    return Test("sign-flip", min(1, 2 * sign_flip_p(upward)), least, spread, effect=dz)


@lru_cache(maxsize=4096)
def mcnemar(only_first: int, only_second: int) -> float:
    """Return the p-value of McNemar's exact test, given how many cases passed on only one side."""
    from scipy.special import bdtr

    discordant = only_first + only_second
    return min(1, 2 * float(bdtr(min(only_first, only_second), discordant, 0.5))) if discordant else 1


def holm(p_values: Sequence[float], floors: Sequence[float] = ()) -> list[float]:
    """Adjust p-values for multiple comparisons with Holm's method, and return them in the same order.

    `floors` has the smallest p that each test could have given. One that could not have reached a p-value is no
    rival for it, and is not counted (Tarone, 1990). So rules that never break cost the others no power.
    """
    adjusted, highest = [0.0] * len(p_values), 0.0
    order = sorted(range(len(p_values)), key=p_values.__getitem__)
    for rank, index in enumerate(order):
        p = p_values[index]
        rivals = sum(not floors or floors[other] <= p * (1 + 1e-9) for other in order[rank + 1 :])
        highest = max(highest, min(1, (1 + rivals) * p))
        adjusted[index] = highest
    return adjusted


def units_needed(difference: float, spread: float, alpha: float) -> int:
    """Estimate how many units each side needs for a t test to find this difference with probability `POWER`."""
    critical = NormalDist().inv_cdf(1 - alpha / 2)
    # The last term allows for the spread being estimated.
    return math.ceil(((critical + NormalDist().inv_cdf(POWER)) * spread / difference) ** 2 + critical**2 / 4)


def stratified(first: Sequence[Sequence[float]], second: Sequence[Sequence[float]]) -> tuple[float, float]:
    """Return the exact p-value that two sides differ on these cases, and the smallest one that was possible.

    Each case has one or more outcomes of 0 or 1 on each side. With one each, this is McNemar's test.
    """
    from scipy.stats import hypergeom

    chances, least = np.ones(1), 2.0
    for ours, theirs in zip(first, second, strict=True):
        size, successes = len(ours) + len(theirs), int(sum(ours) + sum(theirs))
        least /= math.comb(size, len(theirs))
        if 0 < successes < size:
            chances = np.convolve(
                chances, hypergeom.pmf(range(len(theirs) + 1), size, successes, len(theirs))
            )
    varying = (theirs for ours, theirs in zip(first, second, strict=True) if len({*ours, *theirs}) > 1)
    observed = int(sum(map(sum, varying)))
    return min(1, 2 * float(min(chances[: observed + 1].sum(), chances[observed:].sum()))), min(1, least)
