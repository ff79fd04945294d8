"""Computes means over many replies, with intervals across the independent conversations that they come from."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from identity_eval.core.item import Item
from identity_eval.core.metric import Groups, Metric
from identity_eval.stats.estimates import Interval, t_quantile, varies

# Each conversation's scores, by its id. None is unscored.
Clusters = Mapping[str, Sequence[float | None]]

_UPPER = 0.975


class _Pool:
    """Holds the scored values of each conversation that has any."""

    def __init__(self, clusters: Clusters) -> None:
        self.scores = {name: [one for one in own if one is not None] for name, own in clusters.items()}
        self.clusters = [values for values in self.scores.values() if values]
        self.size = sum(map(len, self.clusters))
        self.varies = varies([fmean(values) for values in self.clusters])

    @property
    def mean(self) -> float:
        return sum(map(sum, self.clusters)) / self.size

    @property
    def variance(self) -> float:
        """Return the cluster-robust variance of the mean."""
        count, mean = len(self.clusters), self.mean
        squares = sum((sum(values) - mean * len(values)) ** 2 for values in self.clusters)
        return count / (count - 1) * squares / self.size**2


def pooled_share(clusters: Clusters) -> Metric:
    """Return the share of all replies that score 1, with a Korn–Graubard interval across conversations.

    `clusters` gives each conversation's scores by its id. Each item of the metric is one conversation.
    """
    pool = _Pool(clusters)
    interval = _korn_graubard(pool) if len(pool.clusters) > 1 else (None, None)
    return _metric(clusters, pool, interval).changed(is_share=True)


def pooled_difference(clusters: Clusters) -> Metric:
    """Return the mean of differences between shares, with a t interval across conversations.

    `clusters` gives each conversation's differences by its id. Each item of the metric is one conversation.
    """
    pool = _Pool(clusters)
    if not pool.varies:
        return _metric(clusters, pool, (None, None))
    margin = t_quantile(len(pool.clusters) - 1) * pool.variance**0.5
    # The mean moves in whole replies. Without half of one more, noise passes for an effect too often.
    margin += 0.5 / pool.size
    return _metric(clusters, pool, (max(pool.mean - margin, -1), min(pool.mean + margin, 1)))


def _korn_graubard(pool: _Pool) -> Interval:
    """Return an exact binomial interval, using the effective number of independent replies as the sample size."""
    from scipy.special import betaincinv

    share, count = pool.mean, len(pool.clusters)
    # Where conversations all agree, nothing shows that a second reply tells more than the first.
    effective_n: float = count
    if pool.varies:
        small_sample_factor = (t_quantile(pool.size - 1) / t_quantile(count - 1)) ** 2
        effective_n = min(share * (1 - share) / pool.variance * small_sample_factor, pool.size)
    hits, misses = share * effective_n, (1 - share) * effective_n
    low = float(betaincinv(hits, misses + 1, 1 - _UPPER)) if hits else 0.0
    high = float(betaincinv(hits + 1, misses, _UPPER)) if misses else 1.0
    return low, high


def _metric(clusters: Clusters, pool: _Pool, interval: Interval) -> Metric:
    items = []
    for name, scored in pool.scores.items():
        mean, reason = (fmean(scored), "") if scored else (None, "all lost")
        items.append(Item(id=name, value=mean, reason=reason, parts=tuple(clusters[name])))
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
