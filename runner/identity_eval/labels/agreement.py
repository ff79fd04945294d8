"""Measures how well a scorer agrees with coders (the people who label texts), and the coders with each other."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from identity_eval.core.metric import Metric, Metrics
from identity_eval.stats.estimates import wilson
from identity_eval.stats.reliability import Table, krippendorff_alpha

_RESAMPLES = 1000


def yes_no_agreement(labels: Sequence[float], scores: Sequence[float], said_yes: Sequence[bool]) -> Metrics:
    """Return precision, recall, F1, kappa and AUC for yes/no labels.

    AUC uses the raw scores, so it does not depend on the threshold.
    """
    pairs = np.column_stack([labels, said_yes]).astype(float)
    hits = int(np.sum(pairs[:, 0] * pairs[:, 1]))

    def share(of: int) -> Metric:
        low, high = wilson(hits, of)
        return Metric(value=hits / of if of else None, low=low, high=high, n=of)

    return {
        "precision": share(int(pairs[:, 1].sum())),
        "recall": share(int(pairs[:, 0].sum())),
        "f1": _estimate(_f1, pairs),
        "kappa": _estimate(_kappa, pairs),
        "auc": _estimate(_auc, np.column_stack([labels, scores]).astype(float)),
    }


def break_agreement(broke: Sequence[bool], flagged: Sequence[bool]) -> tuple[Metric, Metric]:
    """Return the share of breaks that the scorer flagged, and the share of the other texts that it flagged."""

    def share(of_breaks: bool) -> Metric:
        flags = [flag for is_break, flag in zip(broke, flagged, strict=True) if is_break == of_breaks]
        low, high = wilson(sum(flags), len(flags))
        return Metric(value=sum(flags) / len(flags) if flags else None, low=low, high=high, n=len(flags))

    return share(True), share(False)


def graded_agreement(labels: Sequence[float], scores: Sequence[float]) -> Metrics:
    """Return Krippendorff's alpha and correlations for graded labels."""
    pairs = np.column_stack([labels, scores]).astype(float)
    return {
        "alpha": _estimate(krippendorff_alpha, pairs),
        "alpha_ordinal": _estimate(partial(krippendorff_alpha, level="ordinal"), pairs),
        "spearman": _estimate(_spearman, pairs),
        "pearson": _estimate(_pearson, pairs),
    }


def coder_agreement(labels: Sequence[dict[str, float]], yes_no: bool) -> Metrics:
    """Return Krippendorff's alpha between the coders, over the texts that several of them labelled."""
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


def _auc(pairs: Table) -> float:
    """Return the probability that a text labelled yes scores higher than one labelled no. A tie counts as half."""
    yes, no = (np.sort(pairs[pairs[:, 0] == label, 1]) for label in (1, 0))
    if not len(yes) or not len(no):
        return np.nan
    beaten = np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")
    return float(beaten.sum() / (2 * len(yes) * len(no)))


def _pearson(pairs: Table) -> float:
    return float(np.asarray(np.corrcoef(pairs.T))[0, 1]) if np.ptp(pairs, axis=0).all() else np.nan


def _spearman(pairs: Table) -> float:
    from scipy.stats import spearmanr

    return float(spearmanr(pairs[:, 0], pairs[:, 1]).statistic) if np.ptp(pairs, axis=0).all() else np.nan


def _estimate(statistic: Callable[[Table], float], table: Table) -> Metric:
    """Compute a statistic with a seeded percentile bootstrap over texts.

    Resamples on which it is undefined are left out.
    """
    n = len(table)
    if not n or np.isnan(value := statistic(table)):
        return Metric(value=None, n=n)
    rng = np.random.default_rng(0)
    resampled = [statistic(table[rng.integers(n, size=n)]) for _ in range(_RESAMPLES)]
    low, high = np.nanpercentile([value, *resampled], [2.5, 97.5])
    return Metric(value=value, n=n) if np.isclose(low, high) else Metric(value=value, low=low, high=high, n=n)
