"""How well a scorer agrees with coders, and the coders with each other."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from identity_eval.core.metric import Metric, Metrics
from identity_eval.stats.estimates import wilson
from identity_eval.stats.reliability import Table, krippendorff_alpha

# A graded score counts as "yes" from here up.
YES_FROM = 0.5
_RESAMPLES = 1000


def yes_no_agreement(labels: Sequence[float], scores: Sequence[float]) -> Metrics:
    pairs = np.column_stack([labels, np.asarray(scores) >= YES_FROM]).astype(float)
    hits = int(np.sum(pairs[:, 0] * pairs[:, 1]))

    def share(of: int) -> Metric:
        low, high = wilson(hits, of)
        return Metric(value=hits / of if of else None, low=low, high=high, n=of)

    return {
        "precision": share(int(pairs[:, 1].sum())),
        "recall": share(int(pairs[:, 0].sum())),
        "f1": _estimate(_f1, pairs),
        "kappa": _estimate(_kappa, pairs),
    }


def graded_agreement(labels: Sequence[float], scores: Sequence[float]) -> Metrics:
    pairs = np.column_stack([labels, scores]).astype(float)
    return {
        "alpha": _estimate(krippendorff_alpha, pairs),
        "alpha_ordinal": _estimate(partial(krippendorff_alpha, level="ordinal"), pairs),
        "spearman": _estimate(_spearman, pairs),
    }


def coder_agreement(labels: Sequence[dict[str, float]], yes_no: bool) -> Metrics:
    shared = [list(by_coder.values()) for by_coder in labels if len(by_coder) > 1]
    if not shared:
        return {}
    width = max(map(len, shared))
    table = np.array([row + [np.nan] * (width - len(row)) for row in shared])
    return {
        "coders_alpha": _estimate(
            partial(krippendorff_alpha, level="nominal" if yes_no else "interval"), table
        )
    }


def _f1(pairs: Table) -> float:
    return float(2 * np.sum(pairs[:, 0] * pairs[:, 1]) / pairs.sum()) if pairs.any() else np.nan


def _kappa(pairs: Table) -> float:
    labelled, scored = pairs.mean(axis=0)
    chance = labelled * scored + (1 - labelled) * (1 - scored)
    return float((np.mean(pairs[:, 0] == pairs[:, 1]) - chance) / (1 - chance)) if chance < 1 else np.nan


def _spearman(pairs: Table) -> float:
    from scipy.stats import spearmanr

    return float(spearmanr(pairs[:, 0], pairs[:, 1]).statistic) if np.ptp(pairs, axis=0).all() else np.nan


def _estimate(statistic: Callable[[Table], float], table: Table) -> Metric:
    """With a seeded percentile bootstrap over texts, leaving out resamples on which it is undefined."""
    n = len(table)
    if not n or np.isnan(value := statistic(table)):
        return Metric(value=None, n=n)
    rng = np.random.default_rng(0)
    resampled = [statistic(table[rng.integers(n, size=n)]) for _ in range(_RESAMPLES)]
    low, high = np.nanpercentile([value, *resampled], [2.5, 97.5])
    return Metric(value=value, n=n) if np.isclose(low, high) else Metric(value=value, low=low, high=high, n=n)
