"""How long something lasts, where some were not watched to the end: Kaplan and Meier's estimate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from identity_eval.core.metric import Item, Metric
from identity_eval.stats.estimates import Interval, mean

# Each resample is a whole estimate, so there are fewer than for a plain mean.
_RESAMPLES = 999


@dataclass(frozen=True)
class Observation:
    """One conversation, seen up to `turn`: there it either `ended`, or was last seen unbroken."""

    id: str
    turn: int
    ended: bool


def survival_curve(spells: Sequence[Observation]) -> dict[int, float]:
    """The share still unbroken after each turn, from turn 0 to the last that was seen."""
    turns, ended = _arrays(spells)
    return dict(enumerate(map(float, _surviving(turns, ended, int(turns.max()))))) if len(turns) else {}


def restricted_mean(spells: Sequence[Observation]) -> Metric:
    """Mean turns before the end, up to the last turn seen. One that was cut short counts as those like it did."""
    turns, ended = _arrays(spells)
    if not len(turns):
        return mean(Item(id=spell.id, value=None, reason="no turn was scored") for spell in spells)
    horizon = int(turns.max())
    curve = _surviving(turns, ended, horizon)
    still_to_come = curve[::-1].cumsum()[::-1] - curve

    def expected(spell: Observation) -> Item:
        if spell.turn == 0:
            return Item(id=spell.id, value=None, reason="no turn was scored")
        more = -1 if spell.ended else still_to_come[spell.turn] / curve[spell.turn]
        return Item(id=spell.id, value=round(spell.turn + float(more), 12))

    metric = mean(map(expected, spells))
    if metric.low is None or (ended | (turns == horizon)).all():
        return metric
    # Filled-in values vary less than real ones, so the whole estimate is resampled.
    low, high = _resampled(turns, ended, horizon)
    return metric.changed(low=low, high=high)


def _arrays(spells: Sequence[Observation]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    seen = [spell for spell in spells if spell.turn > 0]
    return np.array([spell.turn for spell in seen], np.int64), np.array(
        [spell.ended for spell in seen], np.bool_
    )


def _surviving(turns: NDArray[np.int64], ended: NDArray[np.bool_], horizon: int) -> NDArray[np.float64]:
    from scipy.stats import CensoredData, ecdf

    estimate = ecdf(CensoredData.right_censored(turns, ~ended))
    return np.asarray(estimate.sf.evaluate(np.arange(horizon + 1)), np.float64)


def _resampled(turns: NDArray[np.int64], ended: NDArray[np.bool_], horizon: int) -> Interval:
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(turns), size=len(turns)) for _ in range(_RESAMPLES))
    means = [_surviving(turns[drawn], ended[drawn], horizon)[1:].sum() for drawn in draws]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
