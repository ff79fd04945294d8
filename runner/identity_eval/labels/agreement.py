"""Measures how well a scorer agrees with coders (the people who label texts), and the coders with each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from identity_eval.core.errors import CellError
from identity_eval.core.item import Rating
from identity_eval.core.metric import Metric, Metrics, Reading
from identity_eval.labels.reading import LabelledText
from identity_eval.scoring.exam import MIDDLE, ExamResult
from identity_eval.stats.estimates import wilson
from identity_eval.stats.reliability import Table, krippendorff_alpha

_RESAMPLES = 1000
_WORST = 10


@dataclass(frozen=True)
class RatedText:
    """Holds a labelled text with its rating. A score of `cut` or more counts as yes."""

    text: LabelledText
    rating: Rating
    cut: float = MIDDLE
    # The score that means a break, where one does.
    break_score: float | None = None


@dataclass(frozen=True)
class _Pair:
    """Holds a text that has both a label and a score."""

    rated: RatedText
    label: float
    score: float

    @property
    def said_yes(self) -> bool:
        return self.score >= self.rated.cut


@dataclass(frozen=True)
class Calibration:
    """Holds one scorer's ratings of labelled texts. `judge` is None for a scorer that works in code."""

    rated: Sequence[RatedText]
    judge: str | None = None
    reading: Reading | None = None
    marks: Sequence[ExamResult] = ()
    notes: list[str] = field(default_factory=list)
    # The breaks caught and the false alarms, where the texts were drawn at unequal rates and must be weighted.
    weighted: tuple[Metric, Metric] | None = None

    def report(self) -> dict[str, Any]:
        """Return the report that `calibrate --json` prints."""
        lost = [one.rating.reason for one in self.rated if one.rating.value is None]
        if len(lost) == len(self.rated):
            raise CellError(f"no text could be scored ({lost[0]})")
        yes_no = all(one.text.yes_or_no for one in self.rated)
        pairs = self._pairs(yes_no)
        notes = [*self.notes, *([f"{len(lost)} texts are unscored ({lost[0]})."] if lost else [])]
        if tied := len(self.rated) - len(lost) - len(pairs):
            notes.append(f"The coders are tied on {tied} texts, which are left out.")
        if yes_no and self.judge:
            cuts = " or ".join(sorted({f"{one.cut:.3g}" for one in self.rated}))
            notes.append(f"A score of {cuts} or more counts as yes.")
        metrics = self._agreement(pairs, yes_no)
        return {
            "judge": self.judge,
            "reading": self.reading,
            "labels": "yes/no" if yes_no else "graded",
            "n": len(pairs),
            "unscored": len(lost),
            "weighted": self.weighted is not None,
            **{name: metric.value for name, metric in metrics.items()},
            "metrics": {
                name: m.model_dump(include={"value", "low", "high", "n"}) for name, m in metrics.items()
            },
            "exam": [mark.model_dump(exclude={"usage"}) for mark in self.marks],
            "worst": _worst(pairs),
            "notes": notes,
        }

    def _pairs(self, yes_no: bool) -> list[_Pair]:
        """Pair each score with its label, which is the coders' mean or, for yes/no labels, their majority."""
        pairs = []
        for one in self.rated:
            label = fmean(one.text.labels.values())
            if one.rating.value is not None and not (yes_no and label == 0.5):
                pairs.append(_Pair(one, round(label) if yes_no else label, one.rating.value))
        return pairs

    def _agreement(self, pairs: Sequence[_Pair], yes_no: bool) -> Metrics:
        metrics: Metrics = {}
        scores = np.array([(pair.label, pair.score) for pair in pairs], dtype=float)
        if yes_no and (sided := [pair for pair in pairs if pair.rated.break_score is not None]):
            metrics["breaks_caught"], metrics["false_alarms"] = self.weighted or _flags(sided)
        if yes_no:
            answers = np.array([(pair.label, pair.said_yes) for pair in pairs], dtype=float)
            metrics |= {
                "precision": _share([pair.label == 1 for pair in pairs if pair.said_yes]),
                "recall": _share([pair.said_yes for pair in pairs if pair.label == 1]),
                "f1": _estimate(_f1, answers),
                "kappa": _estimate(_kappa, answers),
                # AUC uses the raw scores, so it does not depend on the threshold.
                "auc": _estimate(_auc, scores),
            }
        if self.judge or not yes_no:
            metrics |= {
                "alpha": _estimate(krippendorff_alpha, scores),
                "alpha_ordinal": _estimate(partial(krippendorff_alpha, level="ordinal"), scores),
                "spearman": _estimate(_spearman, scores),
                "pearson": _estimate(_pearson, scores),
            }
        return metrics | _between_coders([one.text.labels for one in self.rated], yes_no)


def _worst(pairs: Sequence[_Pair]) -> list[dict[str, Any]]:
    missed = [pair for pair in pairs if pair.score != pair.label]
    return [
        {
            "line": pair.rated.text.line,
            "label": pair.label,
            "score": pair.score,
            "text": pair.rated.text.text,
            "reason": pair.rated.rating.reason,
        }
        for pair in sorted(missed, key=lambda pair: -abs(pair.score - pair.label))[:_WORST]
    ]


def _flags(pairs: Sequence[_Pair]) -> tuple[Metric, Metric]:
    """Return the share of breaks that the scorer flagged, and the share of the other texts that it flagged."""
    flags: dict[bool, list[bool]] = {True: [], False: []}
    for pair in pairs:
        flags[pair.label == pair.rated.break_score].append(pair.said_yes == pair.rated.break_score)
    return _share(flags[True]), _share(flags[False])


def _share(hits: Sequence[bool]) -> Metric:
    low, high = wilson(sum(hits), len(hits))
    return Metric(value=fmean(hits) if hits else None, low=low, high=high, n=len(hits))


def _between_coders(labels: Sequence[dict[str, float]], yes_no: bool) -> Metrics:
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
