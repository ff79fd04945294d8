"""From measured differences to outcomes, each with its plain sentence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from identity_eval.comparing.measure import FEWEST, Measured, Unit
from identity_eval.comparing.samples import Estimate
from identity_eval.core.schema import Frozen
from identity_eval.stats.inference import holm, units_needed
from identity_eval.text.figures import interval, number

Bad = Literal["lower", "higher"]
Conclusion = Literal["different", "no clear difference", "inconclusive", "not compared"]


@dataclass(frozen=True)
class Rules:
    # For each lane, the metrics declared beforehand and their bad directions.
    primary: Mapping[str, Mapping[str, Bad]]
    alpha: float
    max_unscored: float


@dataclass(frozen=True)
class Question:
    """Whether `other` differs from `reference` in one metric. `bad` is None for an exploratory one."""

    metric: str
    bad: Bad | None
    reference: str
    other: str
    measured: Measured


class Finding(Frozen):
    """`difference` is other less reference. Its interval is at 95% and is not corrected."""

    metric: str
    primary: bool
    bad: Bad | None
    outcome: Conclusion
    worse: bool
    reference: Estimate
    other: Estimate
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    p_holm: float | None
    test: str | None
    unit: Unit
    # About how many units a side would settle it.
    needed: int | None
    sentence: str


def answer(questions: Sequence[Question], rules: Rules) -> list[Finding]:
    """All the primary questions are one family for Holm's correction."""
    family = {i: q.measured.test.p for i, q in enumerate(questions) if q.bad and q.measured.test}
    adjusted = dict(zip(family, holm(list(family.values())), strict=True))
    strictest = rules.alpha / max(1, len(family))
    return [
        _finding(question, adjusted.get(index), strictest if question.bad else rules.alpha, rules)
        for index, question in enumerate(questions)
    ]


def _finding(question: Question, p_holm: float | None, level: float, rules: Rules) -> Finding:
    measured, test = question.measured, question.measured.test
    p = test.p if test and p_holm is None else p_holm
    outcome: Conclusion
    needed, why = None, ""
    if measured.refusal:
        outcome, why = "not compared", measured.refusal
    elif round(measured.lost_share, 12) > rules.max_unscored:
        outcome = "inconclusive"
        why = f"{measured.lost_share:.0%} of its units are unscored, more than thresholds.max_unscored"
    elif measured.difference is None:
        outcome, why = "inconclusive", "it could not be measured"
    elif p is not None and p <= rules.alpha:
        outcome = "different"
    elif not test or measured.units < FEWEST[measured.unit] or test.least_p > level:
        outcome, needed = "inconclusive", _needed(measured, level)
        why = f"too few {measured.unit} ({measured.units}); about {needed:,} a side are needed"
    else:
        outcome = "no clear difference"
        needed = _needed(measured, level) if measured.difference else None
    direction = "higher" if (measured.difference or 0) > 0 else "lower"
    worse = outcome == "different" and direction == question.bad
    return Finding(
        metric=question.metric,
        primary=question.bad is not None,
        bad=question.bad,
        outcome=outcome,
        worse=worse,
        reference=measured.reference,
        other=measured.other,
        difference=measured.difference,
        low=test.low if test else None,
        high=test.high if test else None,
        p=test.p if test else None,
        p_holm=p_holm,
        test=test.method if test else None,
        unit=measured.unit,
        needed=needed,
        sentence=_sentence(question, outcome, direction, why, p, needed),
    )


def _needed(measured: Measured, level: float) -> int:
    """Enough for a difference of the size seen or, with no spread to go by, of two standard deviations."""
    test, level = measured.test, max(level, 1e-9)
    if test and test.spread and measured.difference:
        estimate = units_needed(measured.difference, test.spread, level)
    else:
        estimate = units_needed(2, math.sqrt(2), level)
    return max(estimate, FEWEST[measured.unit], measured.units + 1)


def _sentence(
    question: Question, outcome: Conclusion, direction: str, why: str, p: float | None, needed: int | None
) -> str:
    name, measured, test = question.metric, question.measured, question.measured.test
    values = (
        f"{number(measured.other.value)} with {question.other}, "
        f"{number(measured.reference.value)} with {question.reference}"
    )
    if outcome == "not compared":
        return f"{name} is not compared: {why}."
    if outcome == "inconclusive" or test is None:
        return f"{name} is inconclusive ({values}): {why}."
    bounds = f"95% interval {interval(test.low, test.high)}, " if test.low is not None else ""
    evidence = (
        f"{bounds}{'Holm ' if question.bad else 'uncorrected '}p = {p:.2g}, {measured.units} {measured.unit}"
    )
    if outcome == "different":
        reading = "exploratory" if not question.bad else "worse" if direction == question.bad else "better"
        return (
            f"{name} is {direction} with {question.other} than with {question.reference} ({reading}): "
            f"{number(measured.other.value)} against {number(measured.reference.value)}, "
            f"a difference of {number(measured.difference)} ({evidence})."
        )
    more = (
        f" A difference of this size would take about {needed:,} {measured.unit} to show." if needed else ""
    )
    return f"{name} shows no clear difference: {values} ({evidence}).{more}"
