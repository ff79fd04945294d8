"""Simulated runs in which people label the first rows of a sheet of whole conversations."""

from functools import cache

import numpy as np

from identity_eval.core.metric import Correction, Stratum
from identity_eval.stats.stratified import StratifiedSample, places


@cache
def _estimate(*counts):
    strata = tuple(
        Stratum(kind=kind, size=size, labelled=labelled, kept=kept)
        for kind, (size, labelled, kept) in zip(("flagged", "unflagged"), counts, strict=True)
        if size
    )
    sample = StratifiedSample([Correction(of="held", is_share=True, strata=strata)])
    return sample.value, *sample.interval


def simulate(truth, missed, false_alarms, size, labels=30, runs=2000, seed=0):
    """Return the share of runs whose interval held the truth, the mean error and the mean width."""
    rng = np.random.default_rng([seed, size, *(round(100 * one) for one in (truth, missed, false_alarms))])
    kept = rng.random((runs, size)) < truth
    flagged = rng.random((runs, size)) < np.where(kept, false_alarms, 1 - missed)
    read = np.array([places(flags, rng.random(size)) for flags in flagged]) < labels
    counts = [
        np.column_stack([part.sum(axis=1) for part in (own, own & read, own & read & kept)]).tolist()
        for own in (flagged, ~flagged)
    ]
    value, low, high = np.array([_estimate(*map(tuple, run)) for run in zip(*counts, strict=True)]).T
    return np.mean((low <= truth) & (truth <= high)), np.mean(value) - truth, np.mean(high - low)
