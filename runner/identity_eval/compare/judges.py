"""Measures how well two judges agree on the same replies."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from identity_eval.compare.runs import StoredRun
from identity_eval.compare.samples import Sample
from identity_eval.compare.variants import Sides, Variant
from identity_eval.core.schema import Frozen
from identity_eval.core.text.formatting import number
from identity_eval.stats.estimates import varies
from identity_eval.stats.reliability import krippendorff_alpha


class Agreement(Frozen):
    """Summarises how well two judges agree on the items of one metric."""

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


class Judges(Sides):
    """Holds the agreement between two judges that scored the same subject."""

    agreement: tuple[Agreement, ...]


def agreement(first: Variant, second: Variant) -> Iterator[Agreement]:
    """Yield the agreement for each metric that the same scorer made with two different judges."""
    by_seed = {run.seed: run for run in second.runs}
    same_seed = [(run, by_seed[run.seed]) for run in first.distinct_runs if run.seed in by_seed]
    # An external agent may reply differently in each cell, and the judges then read different texts.
    twins = [(run, twin) for run, twin in same_seed if _replies(run) == _replies(twin)]
    for name in first.metric_names:
        ours, theirs = first.instrument(name), second.instrument(name)
        two_judges = ours.judge and theirs.judge and ours != theirs and ours.version == theirs.version
        if not (two_judges and Sample.of(first, name).on_judges_scale):
            continue
        ratings = [pair for run, twin in twins for pair in _ratings(name, run, twin)]
        if both := [(one, other) for one, other in ratings if one is not None and other is not None]:
            is_varied = varies([value for pair in both for value in pair])
            yield Agreement(
                metric=name,
                n=len(both),
                unscored=len(ratings) - len(both),
                first_mean=fmean(one for one, _ in both),
                second_mean=fmean(other for _, other in both),
                same=fmean(one == other for one, other in both),
                mean_gap=fmean(abs(one - other) for one, other in both),
                alpha=krippendorff_alpha(np.array(both)) if is_varied else None,
            )


def _replies(run: StoredRun) -> list[tuple[str, str, str]]:
    return [(exchange.id, exchange.condition, exchange.text) for exchange in run.folder.exchanges()]


def _ratings(name: str, run: StoredRun, twin: StoredRun) -> list[tuple[float | None, float | None]]:
    if name not in run.metrics or name not in twin.metrics:
        return []
    theirs = {item.key: item.value for item in twin.metrics[name].items}
    return [(item.value, theirs.get(item.key)) for item in run.metrics[name].items]
