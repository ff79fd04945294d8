"""Compares labelled texts with their scores, and computes the figures that `calibrate` reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from identity_eval.core.errors import CellError
from identity_eval.core.item import Rating
from identity_eval.core.metric import Metric, Metrics, Reading
from identity_eval.labels.agreement import (
    break_agreement,
    coder_agreement,
    graded_agreement,
    yes_no_agreement,
)
from identity_eval.labels.labels import LabelledText
from identity_eval.scoring.exam import MIDDLE, ExamResult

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
        labels, scores = [pair.label for pair in pairs], [pair.score for pair in pairs]
        metrics: Metrics = {}
        if yes_no and (sided := [pair for pair in pairs if pair.rated.break_score is not None]):
            broke = [pair.label == pair.rated.break_score for pair in sided]
            flagged = [(pair.score >= pair.rated.cut) == pair.rated.break_score for pair in sided]
            metrics["breaks_caught"], metrics["false_alarms"] = self.weighted or break_agreement(
                broke, flagged
            )
        if yes_no:
            metrics |= yes_no_agreement(labels, scores, [pair.score >= pair.rated.cut for pair in pairs])
        if self.judge or not yes_no:
            metrics |= graded_agreement(labels, scores)
        return metrics | coder_agreement([one.text.labels for one in self.rated], yes_no)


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
