"""Tests and intervals for a bounded mean that stay valid however often one looks at the data.

A gambler bets against a hypothesis on each value in turn. If the hypothesis is true, the chance that their
wealth ever grows k times is at most 1 in k. See Waudby-Smith and Ramdas, 2024.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

# The shares of the wealth that are put at risk. The gambler's money is split evenly between them.
_STAKES = np.array([0.2, 0.4, 0.6, 0.8, 0.9, 0.99])
_HALVINGS = 20

_Tally = tuple[tuple[float, int], ...]


def p_above(values: Sequence[float], level: float, lowest: float = 0) -> float:
    """Return a p-value for the claim that the true mean is above `level`. No value can be below `lowest`."""
    return _p_above(_tally(values), level, lowest)


def p_below(values: Sequence[float], level: float, highest: float = 1) -> float:
    """Return a p-value for the claim that the true mean is below `level`. No value can be above `highest`."""
    return p_above([-value for value in values], -level, -highest)


def lower_bound(values: Sequence[float], alpha: float, lowest: float = 0) -> float:
    """Return the highest level that the true mean is shown to be above."""
    return _lower_bound(_tally(values), alpha, lowest)


def anytime_interval(values: Sequence[float], lowest: float = 0, highest: float = 1) -> tuple[float, float]:
    """Return a 95% interval for the true mean."""
    mirrored = [-value for value in values]
    return lower_bound(values, 0.025, lowest), -lower_bound(mirrored, 0.025, -highest)


def _tally(values: Sequence[float]) -> _Tally:
    """Count each value. With fixed stakes, their order makes no difference to the final wealth."""
    return tuple(sorted(Counter(values).items()))


def _p_above(tally: _Tally, level: float, lowest: float) -> float:
    if not tally or level <= lowest:
        return 0.0 if any(value > lowest for value, _ in tally) else 1.0
    values, counts = np.array(tally).T
    log_wealths = np.log1p(np.outer(_STAKES, (values - level) / (level - lowest))) @ counts
    return float(np.exp(min(0, np.log(len(_STAKES)) - np.logaddexp.reduce(log_wealths))))


@lru_cache(maxsize=1024)
def _lower_bound(tally: _Tally, alpha: float, lowest: float) -> float:
    shown, unshown = lowest, tally[-1][0] if tally else lowest
    for _ in range(_HALVINGS):
        middle = (shown + unshown) / 2
        shown, unshown = (middle, unshown) if _p_above(tally, middle, lowest) <= alpha else (shown, middle)
    return shown
