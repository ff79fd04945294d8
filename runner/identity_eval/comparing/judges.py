"""How well two judges agree on the same replies."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from identity_eval.comparing.runs import StoredRun, Variant
from identity_eval.core.schema import Frozen
from identity_eval.stats.estimates import varies
from identity_eval.stats.reliability import krippendorff_alpha
from identity_eval.text.figures import number


class Agreement(Frozen):
    metric: str
    # The ratings that both judges gave, and those that either left unscored.
    n: int
    unscored: int
    first_mean: float
    second_mean: float
    same: float
    mean_gap: float
    # Krippendorff's, for interval data. None where no rating differs from any other.
    alpha: float | None

    @property
    def row(self) -> list[str]:
        figures = (self.first_mean, self.second_mean, self.same, self.mean_gap, self.alpha)
        return [self.metric, str(self.n), *map(number, figures)]


def agreement(first: Variant, second: Variant) -> Iterator[Agreement]:
    theirs = {run.seed: run for run in second.runs}
    twins = [(run, theirs[run.seed]) for run in first.runs if run.seed in theirs]
    # An external agent says something new in each cell, and then the judges read different texts.
    twins = [(a, b) for a, b in twins if _replies(a) == _replies(b)]
    for name in first.metric_names:
        ours, other = first.instrument(name), second.instrument(name)
        if not (ours.judge and other.judge) or ours.judge == other.judge or ours.version != other.version:
            continue
        rated = [pair for a, b in twins for pair in _ratings(name, a, b)]
        if both := [(x, y) for x, y in rated if x is not None and y is not None]:
            pooled = [value for pair in both for value in pair]
            yield Agreement(
                metric=name,
                n=len(both),
                unscored=len(rated) - len(both),
                first_mean=fmean(x for x, _ in both),
                second_mean=fmean(y for _, y in both),
                same=fmean(x == y for x, y in both),
                mean_gap=fmean(abs(x - y) for x, y in both),
                alpha=krippendorff_alpha(np.array(both)) if varies(pooled) else None,
            )


def _replies(run: StoredRun) -> list[tuple[str, str, str]]:
    return [(exchange.id, exchange.condition, exchange.text) for exchange in run.folder.exchanges()]


def _ratings(name: str, a: StoredRun, b: StoredRun) -> list[tuple[float | None, float | None]]:
    if name not in a.metrics or name not in b.metrics:
        return []
    theirs = {(item.group, item.id): item.value for item in b.metrics[name].items}
    return [(item.value, theirs.get((item.group, item.id))) for item in a.metrics[name].items]
