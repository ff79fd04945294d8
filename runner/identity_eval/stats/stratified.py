"""Estimates the share of conversations that people would call kept, from their labels of a part.

Flagged and unflagged conversations are labelled at different rates, so each group (stratum) is weighted by its size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from identity_eval.core.metric import Correction, Metric, Stratum
from identity_eval.stats.correction import ENOUGH_LABELS, FEWEST_LABELS, Corrected
from identity_eval.stats.estimates import Interval, wilson

# Imagined labels of each kind in each stratum (Jeffreys' prior). They allow for errors that a few labels missed.
_IMAGINED = 0.5
# A flagged conversation is drawn this many times as often, since its label is harder to foresee.
_FLAGGED_RATE = 2
_LEAST_SHARE = 0.2
_Z = 1.96


def places(flagged: Sequence[bool], jitter: Sequence[float]) -> list[int]:
    """Return each conversation's place on a sheet, so that any first rows are a stratified random sample.

    They must come in random order. `jitter`, from 0 to 1, keeps a place from showing which are flagged.
    """
    flags = np.array(flagged, dtype=bool)
    weight = _FLAGGED_RATE * flags.sum()
    share = np.clip(weight / max(1, weight + (~flags).sum()), _LEAST_SHARE, 1 - _LEAST_SHARE)
    rank = np.where(flags, flags.cumsum(), (~flags).cumsum()) - np.array(jitter)
    return [int(place) for place in (rank / np.where(flags, share, 1 - share)).argsort().argsort()]


@dataclass(frozen=True)
class StratifiedSample:
    """Corrects a share of conversations, over one run or over all seeds of a variant."""

    replicates: Sequence[Correction]

    unit: ClassVar = "cases"
    unreplicated: ClassVar = False

    @cached_property
    def strata(self) -> list[Stratum]:
        """Return the strata, each added up over the seeds."""
        every = [stratum for one in self.replicates for stratum in one.strata]
        return [
            Stratum(
                kind=kind,
                size=sum(one.size for one in every if one.kind == kind),
                labelled=sum(one.labelled for one in every if one.kind == kind),
                kept=sum(one.kept for one in every if one.kind == kind),
            )
            for kind in dict.fromkeys(one.kind for one in every)
        ]

    @property
    def labels(self) -> int:
        return sum(one.labelled for one in self.strata if one.kind != "certain")

    @property
    def complete(self) -> bool:
        return all(one.labelled == one.size for one in self.strata)

    @property
    def chosen(self) -> bool:
        return any(one.chosen for one in self.replicates)

    @property
    def rough(self) -> bool:
        return not self.complete and (self.chosen or self.labels < ENOUGH_LABELS)

    @property
    def value(self) -> float | None:
        if not self.strata:
            return None
        if self.chosen or self.complete:
            unread = sum(one.size - one.labelled for one in self.strata if one.kind == "unflagged")
            return (sum(one.kept for one in self.strata) + unread) / self._size
        if self.labels < FEWEST_LABELS or not all(one.labelled for one in self.strata):
            return None
        return sum(one.size * one.kept / one.labelled for one in self.strata) / self._size

    @cached_property
    def interval(self) -> Interval:
        if (value := self.value) is None:
            return None, None
        if self.chosen or self.complete:
            kept = sum(one.kept for one in self.strata)
            unread = sum(one.size - one.labelled for one in self.strata)
            scale = self._units / self._size
            low = wilson(math.floor(kept * scale + 1e-9), self._units)[0]
            high = wilson(math.ceil((kept + unread) * scale - 1e-9), self._units)[1]
            return (None, None) if low is None or high is None else (low, high)
        from scipy.special import betaincinv

        mean, variance = self._moments()
        count = mean * (1 - mean) / variance - 1
        ends = betaincinv(mean * count, (1 - mean) * count, [0.025, 0.975])
        return min(value, float(ends[0])), max(value, float(ends[1]))

    @property
    def corrected(self) -> Corrected | None:
        """Return the estimate for a test of a difference. Its error is that of the interval's longer side."""
        value, (low, high) = self.value, self.interval
        if value is None or low is None or high is None:
            return None
        return Corrected(value, max(value - low, high - value) / _Z, max(1, self._units - 1), self._units)

    @property
    def note(self) -> str:
        counts = (f"{one.labelled} of {one.size} {one.kind}" for one in self.strata if one.kind != "certain")
        note = f"People labelled {' and '.join(counts) or 'no'} conversations"
        if self.value is None:
            return f"{note}: too few, as a correction takes {FEWEST_LABELS}, with some of each kind."
        if self.chosen and not self.complete:
            return (
                f"{note} of their own choice. The value assumes that the judge is right about the others; "
                "the interval allows each of them to be kept or broken."
            )
        return f"{note}{f', and under {ENOUGH_LABELS} give only a rough figure' if self.rough else ''}."

    @property
    def _size(self) -> int:
        return sum(one.size for one in self.strata)

    @property
    def _units(self) -> int:
        """Seeds repeat the same scenarios, so they add no independent ones."""
        return max(sum(stratum.size for stratum in one.strata) for one in self.replicates)

    def _moments(self) -> tuple[float, float]:
        """Return the mean and variance of the true share, given the labels.

        The variance has two parts: what the unlabelled conversations of this run are, and what other runs would be.
        """
        kept = unknown = 0.0
        for one in self.strata:
            yes, no = _beta(one)
            share, unread = yes / (yes + no), one.size - one.labelled
            kept += one.kept + unread * share
            unknown += unread * share * (1 - share) * (yes + no + unread) / (yes + no + 1)
        mean = (kept / self._size * self._units + 0.5) / (self._units + 1)
        within = unknown / (self._size + self._size / self._units) ** 2
        return mean, within + (mean * (1 - mean) - within) / (self._units + 2)


def breaks_found(samples: Sequence[StratifiedSample]) -> tuple[Metric, Metric]:
    """Return the share of breaks that the judge flagged, and the share of kept conversations that it flagged."""
    strata = [one for sample in samples for one in sample.strata if one.kind != "certain"]
    if not strata or not all(one.labelled for one in strata):
        return Metric(value=None), Metric(value=None)
    rng = np.random.default_rng(0)
    sizes, flagged = np.array([one.size for one in strata]), [one.kind == "flagged" for one in strata]
    seen = np.array([one.kept / one.labelled for one in strata])
    drawn = np.column_stack([rng.beta(*_beta(one), size=4000) for one in strata])

    def flagged_share(of_kept: bool) -> Metric:
        n = sum(one.kept if of_kept else one.labelled - one.kept for one in strata)
        if not n:
            return Metric(value=None)
        counts, draws = (sizes * (share if of_kept else 1 - share) for share in (seen, drawn))
        value = float(counts[flagged].sum() / counts.sum())
        low, high = np.percentile(draws[:, flagged].sum(axis=1) / draws.sum(axis=1), [2.5, 97.5])
        return Metric(value=value, low=min(value, low), high=max(value, high), n=n)

    return flagged_share(of_kept=False), flagged_share(of_kept=True)


def _beta(stratum: Stratum) -> tuple[float, float]:
    """Return the stratum's kept and broken labels, with the imagined ones."""
    return stratum.kept + _IMAGINED, stratum.labelled - stratum.kept + _IMAGINED
