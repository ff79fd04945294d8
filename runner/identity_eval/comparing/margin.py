"""How large a fall a comparison has ruled out, and what that means under `compare.margin`."""

from typing import Literal

from identity_eval.comparing.measure import Measured
from identity_eval.stats.betting import lower_bound

Direction = Literal["lower", "higher"]


def worst_fall(measured: Measured, bad: Direction, alpha: float) -> float | None:
    """Return the largest change for the worse that the data do not rule out, or None if they set no bound."""
    sign = 1 if bad == "lower" else -1
    if measured.share_differences:
        return max(0, -lower_bound([sign * one for one in measured.share_differences], alpha, lowest=-1))
    test = measured.test
    bound = None if test is None else test.low if bad == "lower" else test.high
    return None if bound is None else max(0, -sign * bound)
