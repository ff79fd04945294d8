"""Metrics of a run that looks at its results as it goes, and stops once they are clear."""

import math
from statistics import fmean

from identity_eval.core.exchange import STOPPED_EARLY
from identity_eval.core.metric import Metric, Metrics
from identity_eval.scoring.scorer import Transcript
from identity_eval.stats.betting import anytime_interval


def allowing_for_the_stop(metrics: Metrics, transcript: Transcript) -> Metrics:
    """Replace each interval with one that holds wherever the run stopped, or with none."""
    stopped_early = transcript.findings.get(STOPPED_EARLY)
    if stopped_early is None:
        return metrics
    return {name: _anytime(metric, bool(stopped_early)) for name, metric in metrics.items()}


def _anytime(metric: Metric, stopped_early: bool) -> Metric:
    values = [item.value for item in metric.items if item.value is not None]
    is_share = metric.paired and metric.is_share and all(0 <= value <= 1 for value in values)
    is_their_mean = bool(values) and math.isclose(fmean(values), metric.value or 0, abs_tol=1e-9)
    low, high = anytime_interval(values) if is_share and is_their_mean else (None, None)
    return metric.changed(
        low=low,
        high=high,
        stop="early" if stopped_early else "at the end",
        without_new=metric.without_new and _anytime(metric.without_new, stopped_early),
    )
