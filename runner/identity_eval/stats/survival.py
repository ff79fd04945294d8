"""Estimates how long something lasts when some cases were not observed to the end (the Kaplan–Meier estimate)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.stats.estimates import Interval, mean

# Each resample is a whole estimate, so there are fewer than for a plain mean.
_RESAMPLES = 999


@dataclass(frozen=True)
class Observation:
    """Records how long one conversation lasted, for survival analysis.

    If `ended` is true, the event (such as a persona breaking) happened at `turn`. If not, `turn` is the last turn
    that was observed, and the event had not happened yet.
    """

    id: str
    turn: int
    ended: bool


def survival_curve(spells: Sequence[Observation]) -> dict[int, float]:
    """Return the Kaplan–Meier curve: the share of conversations in which the event has not happened after each turn,
    from turn 0 to the last observed turn.
    """
    turns, ended = _arrays(spells)
    return dict(enumerate(map(float, _kaplan_meier(turns, ended, int(turns.max()))))) if len(turns) else {}


def restricted_mean(spells: Sequence[Observation]) -> Metric:
    """Return the restricted mean survival time: the mean number of turns before the event, up to the last observed
    turn.

    A conversation that was cut short is assumed to go on like the others that lasted as long.
    """
    turns, ended = _arrays(spells)
    horizon = int(turns.max(initial=0))
    curve = _kaplan_meier(turns, ended, horizon)
    remaining_turns = curve[::-1].cumsum()[::-1] - curve

    def expected(observation: Observation) -> Item:
        if observation.turn <= 0:
            return Item(id=observation.id, value=None, reason="no turn was scored")
        more = -1 if observation.ended else remaining_turns[observation.turn] / curve[observation.turn]
        return Item(id=observation.id, value=round(observation.turn + float(more), 12))

    metric = mean(map(expected, spells))
    if metric.low is None or (ended | (turns == horizon)).all():
        return metric
    # Filled-in values vary less than real ones, so the whole estimate is resampled.
    low, high = _bootstrap_interval(turns, ended, horizon)
    return metric.changed(low=low, high=high)


def _arrays(spells: Sequence[Observation]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    seen = [one for one in spells if one.turn > 0]
    return np.array([one.turn for one in seen], np.int64), np.array([one.ended for one in seen], np.bool_)


def _kaplan_meier(turns: NDArray[np.int64], ended: NDArray[np.bool_], horizon: int) -> NDArray[np.float64]:
    # Written out because the bootstrap calls it a thousand times, and scipy's ecdf sorts the data each time.
    events = np.bincount(turns[ended], minlength=horizon + 1)
    at_risk = np.maximum(np.bincount(turns, minlength=horizon + 1)[::-1].cumsum()[::-1], 1)
    return np.asarray(np.cumprod((at_risk - events) / at_risk), np.float64)


def _bootstrap_interval(turns: NDArray[np.int64], ended: NDArray[np.bool_], horizon: int) -> Interval:
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(turns), size=len(turns)) for _ in range(_RESAMPLES))
    means = [_kaplan_meier(turns[drawn], ended[drawn], horizon)[1:].sum() for drawn in draws]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
