"""Means over many replies, with intervals across the independent conversations that they come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from identity_eval.core.metric import Groups, Item, Metric
from identity_eval.stats.estimates import Interval, varies

# Each conversation's scores, by its id. None is unscored.
Clusters = Mapping[str, Sequence[float | None]]

_UPPER = 0.975


@dataclass(frozen=True)
class _Pool:
    """The scored values of each conversation that has any."""

    clusters: Sequence[Sequence[float]]

    @property
    def size(self) -> int:
        return sum(map(len, self.clusters))

    @property
    def mean(self) -> float:
        return sum(map(sum, self.clusters)) / self.size

    @property
    def varies(self) -> bool:
        return varies([fmean(values) for values in self.clusters])

    @property
    def variance(self) -> float:
        """Of the mean, by the cluster-robust formula."""
        count, mean = len(self.clusters), self.mean
        squares = sum((sum(values) - mean * len(values)) ** 2 for values in self.clusters)
        return count / (count - 1) * squares / self.size**2


def pooled_share(clusters: Clusters) -> Metric:
    """The share of all replies that score 1, with Korn and Graubard's interval. Each item is a conversation."""
    pool = _pool(clusters)
    return _metric(clusters, pool, _korn_graubard(pool) if len(pool.clusters) > 1 else (None, None))


def pooled_difference(clusters: Clusters) -> Metric:
    """The mean of differences between shares, with a t interval. Each item is a conversation."""
    from scipy.stats import t

    pool = _pool(clusters)
    if not pool.varies:
        return _metric(clusters, pool, (None, None))
    reach = float(t.ppf(_UPPER, len(pool.clusters) - 1)) * pool.variance**0.5
    # The mean moves in whole replies. Without half of one more, noise passes for an effect too often.
    reach += 0.5 / pool.size
    return _metric(clusters, pool, (max(pool.mean - reach, -1), min(pool.mean + reach, 1)))


def _pool(clusters: Clusters) -> _Pool:
    scored = ([value for value in values if value is not None] for values in clusters.values())
    return _Pool([values for values in scored if values])


def _korn_graubard(pool: _Pool) -> Interval:
    """An exact binomial interval on the number of independent replies that these are worth."""
    from scipy.stats import beta, t

    share, count = pool.mean, len(pool.clusters)
    # Where conversations all agree, nothing shows that a second reply tells more than the first.
    worth: float = count
    if pool.varies:
        for_few = float(t.ppf(_UPPER, pool.size - 1) / t.ppf(_UPPER, count - 1)) ** 2
        worth = min(share * (1 - share) / pool.variance * for_few, pool.size)
    hits, misses = share * worth, (1 - share) * worth
    low = float(beta.ppf(1 - _UPPER, hits, misses + 1)) if hits else 0.0
    high = float(beta.ppf(_UPPER, hits + 1, misses)) if misses else 1.0
    return low, high


def _metric(clusters: Clusters, pool: _Pool, interval: Interval) -> Metric:
    items = []
    for name, values in clusters.items():
        scored = [value for value in values if value is not None]
        mean = fmean(scored) if scored else None
        items.append(Item(id=name, value=mean, reason="" if scored else "all lost", parts=tuple(values)))
    return Metric(
        value=pool.mean if pool.clusters else None,
        low=interval[0],
        high=interval[1],
        n=pool.size,
        unscored=sum(map(len, clusters.values())) - pool.size,
        paired=True,
        groups=Groups(name="conversations", count=1) if len(pool.clusters) == 1 else None,
        items=tuple(items),
    )
