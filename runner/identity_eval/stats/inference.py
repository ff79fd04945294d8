"""Two-sided tests of a difference, Holm's correction, and how many units a test needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance

from identity_eval.stats.estimates import sign_flip_p, varies

POWER = 0.8


@dataclass(frozen=True)
class Test:
    """The result of testing a difference, with its 95% interval where the test gives one."""

    method: str
    p: float
    # The smallest p that this many units could give.
    least_p: float
    # The standard deviation of the difference, with one unit on each side.
    spread: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class SquaredError:
    """The variance of one side's estimate over `units` units, and the degrees of freedom behind it."""

    value: float
    freedom: int
    units: int


def welch(first: Sequence[float], second: Sequence[float]) -> Test:
    """Tests `second` less `first`, with at least two values a side."""
    if not varies(first) and not varies(second):
        # t is undefined here. Of all ways to deal the values out, at most two keep the sides apart.
        least = min(1, 2 / math.comb(len(first) + len(second), len(first)))
        differ = varies([first[0], second[0]])
        return Test("exact permutation", least if differ else 1, least if differ else 0, 0)
    # Written out because scipy's ttest_ind warns of lost precision whenever one side is constant.
    errors = [SquaredError(variance(side) / len(side), len(side) - 1, len(side)) for side in (first, second)]
    return t_test("Welch", fmean(second) - fmean(first), *errors)


def t_test(method: str, difference: float, *sides: SquaredError) -> Test:
    """For independent sides, with Satterthwaite's degrees of freedom."""
    from scipy.stats import t

    total = sum(side.value for side in sides)
    freedom = total**2 / sum(side.value**2 / side.freedom for side in sides)
    error = math.sqrt(total)
    p, margin = float(2 * t.sf(abs(difference) / error, freedom)), float(t.isf(0.025, freedom)) * error
    spread = math.sqrt(sum(side.value * side.units for side in sides))
    return Test(method, p, 0, spread, difference - margin, difference + margin)


def paired(first: Sequence[float], second: Sequence[float]) -> Test:
    """Tests `second` less `first`, case by case. The interval is left to the caller's bootstrap."""
    gaps = [b - a for a, b in zip(first, second, strict=True)]
    least = min(1, 2 * 0.5 ** len(gaps))
    spread = math.sqrt(variance(gaps)) if varies(gaps) else 0
    if {*first, *second} <= {0, 1}:
        return Test("exact McNemar", mcnemar(gaps.count(-1), gaps.count(1)), least, spread)
    upward = gaps if fmean(gaps) > 0 else [-gap for gap in gaps]
    return Test("sign-flip", min(1, 2 * sign_flip_p(upward)), least, spread)


def mcnemar(only_first: int, only_second: int) -> float:
    from scipy.stats import binomtest

    discordant = only_first + only_second
    return float(binomtest(only_first, discordant).pvalue) if discordant else 1


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = highest
    return adjusted


def units_needed(difference: float, spread: float, alpha: float) -> int:
    """About how many units a side give a t test `POWER` against this difference."""
    critical = NormalDist().inv_cdf(1 - alpha / 2)
    # The last term allows for the spread being estimated.
    return math.ceil(((critical + NormalDist().inv_cdf(POWER)) * spread / difference) ** 2 + critical**2 / 4)
