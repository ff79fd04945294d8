"""Turns measured differences into conclusions, each with a plain sentence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from identity_eval.compare.labels import Sides
from identity_eval.compare.measure import Measured
from identity_eval.compare.samples import Estimate
from identity_eval.core.schema import Frozen
from identity_eval.core.text.formatting import interval, number
from identity_eval.stats.betting import lower_bound
from identity_eval.stats.inference import holm, units_needed

Direction = Literal["lower", "higher"]

Conclusion = Literal["different", "no clear difference", "inconclusive", "not compared"]


def worst_fall(measured: Measured, bad: Direction, alpha: float) -> float | None:
    """Return the largest change for the worse that the data do not rule out, or None if they set no bound."""
    sign = 1 if bad == "lower" else -1
    if measured.share_differences:
        return max(0, -lower_bound([sign * one for one in measured.share_differences], alpha, lowest=-1))
    test = measured.test
    bound = None if test is None else test.low if bad == "lower" else test.high
    return None if bound is None else max(0, -sign * bound)


@dataclass(frozen=True)
class Rules:
    """Holds the settings of a comparison."""

    # For each lane, the metrics declared beforehand and their bad directions.
    primary: Mapping[str, Mapping[str, Direction]]
    alpha: float
    max_unscored: float
    # Against a baseline, a primary metric must be shown to be no worse by this much.
    margin: float | None = None


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """States that two sides differ in one metric. `bad` is None if the hypothesis is exploratory."""

    metric: str
    bad: Direction | None
    sides: Sides
    measured: Measured
    margin: float | None = None

    @property
    def direction(self) -> Direction:
        return "higher" if (self.measured.difference or 0) > 0 else "lower"


class Finding(Frozen):
    """Holds the result of testing a hypothesis.

    `difference` is `other` minus `reference`, and its 95% interval is not corrected for multiple comparisons.
    """

    metric: str
    primary: bool
    bad: Direction | None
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
    unit: str
    # About how many units a side would settle it.
    needed: int | None
    sentence: str
    # For a primary metric, the largest change for the worse that the data do not rule out.
    worst_fall: float | None = None

    @property
    def decided(self) -> bool:
        return self.outcome in ("different", "no clear difference")

    @property
    def is_side_by_side(self) -> bool:
        """Whether both values stand, although they must not be ranked."""
        return self.outcome == "not compared" and None not in (self.reference.value, self.other.value)

    @property
    def label(self) -> str:
        """The outcome as views show it. For a primary metric, a difference is named by its direction."""
        if self.outcome != "different" or not self.primary:
            return self.outcome
        if self.worse:
            return "worse"
        is_better = ((self.difference or 0) > 0) == (self.bad == "lower")
        return "better" if is_better else "worse, within the margin"


class Contrast(Sides):
    """Holds the findings for two variants, one for each metric."""

    against_baseline: bool
    findings: tuple[Finding, ...]

    @property
    def primary(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.primary]


@dataclass(frozen=True)
class _Decision:
    conclusion: Conclusion
    # Why nothing was decided, or a further sentence about a difference.
    why: str = ""
    needed: int | None = None
    within_margin: bool = False


@dataclass(frozen=True)
class SignificanceRule:
    """Decides which differences are significant.

    The primary hypotheses of a sweep are one family for Holm's correction.
    """

    rules: Rules
    p_holm: Mapping[Hypothesis, float]

    @classmethod
    def over(cls, hypotheses: Sequence[Hypothesis], rules: Rules) -> "SignificanceRule":
        family = {one: one.measured.test.p for one in hypotheses if one.bad and one.measured.test}
        return cls(rules, dict(zip(family, holm(list(family.values())), strict=True)))

    def finding(self, hypothesis: Hypothesis) -> Finding:
        measured, test = hypothesis.measured, hypothesis.measured.test
        p = self.p_holm.get(hypothesis, test.p) if test else None
        fall = worst_fall(measured, hypothesis.bad, self.rules.alpha) if hypothesis.bad else None
        decision = self._decide(hypothesis, p, fall)
        return Finding(
            metric=hypothesis.metric,
            primary=hypothesis.bad is not None,
            bad=hypothesis.bad,
            outcome=decision.conclusion,
            worse=decision.conclusion == "different"
            and not decision.within_margin
            and hypothesis.direction == hypothesis.bad,
            reference=measured.reference,
            other=measured.other,
            difference=measured.difference,
            low=test.low if test else None,
            high=test.high if test else None,
            p=test.p if test else None,
            p_holm=self.p_holm.get(hypothesis),
            test=test.method if test else None,
            unit=measured.unit.name,
            needed=decision.needed,
            sentence=_sentence(hypothesis, decision, p),
            worst_fall=fall,
        )

    def _decide(self, hypothesis: Hypothesis, p: float | None, fall: float | None) -> _Decision:
        measured, alpha = hypothesis.measured, self.rules.alpha
        if measured.refusal:
            return _Decision("not compared", measured.refusal)
        if round(measured.lost_share, 12) > self.rules.max_unscored:
            why = f"{measured.lost_share:.0%} of its units are unscored, more than thresholds.max_unscored"
            return _Decision("inconclusive", why)
        if measured.difference is None:
            return _Decision("inconclusive", "it could not be measured")
        if hypothesis.margin is not None:
            return _under_a_margin(hypothesis, hypothesis.margin, fall, differs=p is not None and p <= alpha)
        if p is not None and p <= alpha:
            return _Decision("different")
        strictest = alpha / max(1, len(self.p_holm)) if hypothesis.bad else alpha
        needed = _units_needed(measured, strictest)
        if not measured.test or measured.units < measured.unit.fewest or measured.test.least_p > strictest:
            why = f"too few {measured.unit.name} ({measured.units}); about {needed:,} a side are needed"
            why += _on_copies(measured)
            return _Decision("inconclusive", why, needed)
        if measured.weakness:
            return _Decision("inconclusive", measured.weakness)
        return _Decision("no clear difference", needed=needed if measured.difference else None)


def _under_a_margin(hypothesis: Hypothesis, margin: float, fall: float | None, differs: bool) -> _Decision:
    """Decide for a version only if it is shown to be no worse by the margin. A smaller fall is then allowed."""
    weakness = hypothesis.measured.weakness
    if margin >= 1 and hypothesis.measured.share_differences:
        weakness = f"compare.margin={margin:g} would allow any fall of a share. For 15 points, write 0.15"
    if fall is not None and fall <= margin and not weakness:
        return _Decision("different" if differs else "no clear difference", within_margin=True)
    size = "any size" if fall is None else f"up to {fall:.2g}"
    why = f"it may be worse by {size}, and the margin is {margin:g}"
    if differs and hypothesis.direction == hypothesis.bad:
        return _Decision("different", f" It is not shown to be within the margin: {weakness or why}.")
    return _Decision(
        "inconclusive",
        weakness or f"{why}; add {hypothesis.measured.unit.name}{_on_copies(hypothesis.measured)}",
    )


def _on_copies(measured: Measured) -> str:
    return ". Seeds that said the same count once, so raise the temperature" if measured.has_copies else ""


def _units_needed(measured: Measured, alpha: float) -> int:
    """Estimate the units needed to find the observed difference.

    If its spread is unknown, assume a difference of two standard deviations.
    """
    test, alpha = measured.test, max(alpha, 1e-9)
    if test and test.spread and measured.difference:
        estimate = units_needed(measured.difference, test.spread, alpha)
    else:
        estimate = units_needed(2, math.sqrt(2), alpha)
    return max(estimate, measured.unit.fewest, measured.units + 1)


def _sentence(hypothesis: Hypothesis, decision: _Decision, p: float | None) -> str:
    name, sides, measured = hypothesis.metric, hypothesis.sides, hypothesis.measured
    other, reference = number(measured.other.value), number(measured.reference.value)
    values = f"{other} with {sides.other}, {reference} with {sides.reference}"
    if decision.conclusion == "not compared":
        has_both = measured.reference.value is not None and measured.other.value is not None
        return f"{name} is not compared{f' ({values})' if has_both else ''}: {decision.why}."
    if decision.conclusion == "inconclusive":
        return f"{name} is inconclusive ({values}): {decision.why}."
    evidence = _evidence(hypothesis, p)
    if decision.conclusion == "different":
        return (
            f"{name} is {hypothesis.direction} with {sides.other} than with {sides.reference} "
            f"({_interpretation(hypothesis)}): {other} against {reference}, "
            f"a difference of {number(measured.difference)} ({evidence}).{decision.why}"
        )
    gap = number(measured.difference)
    sentence = f"{name} shows no clear difference: {values}, a difference of {gap} ({evidence})."
    if decision.needed:
        sentence += (
            f" A difference of this size would take about {decision.needed:,} {measured.unit.name} to show."
        )
    return sentence


def _evidence(hypothesis: Hypothesis, p: float | None) -> str:
    measured, test = hypothesis.measured, hypothesis.measured.test
    bounds = f"95% interval {interval(test.low, test.high)}, " if test and test.low is not None else ""
    correction = "Holm" if hypothesis.bad else "uncorrected"
    return f"{bounds}{correction} p = {p:.2g}, {measured.units} {measured.unit.name}"


def _interpretation(hypothesis: Hypothesis) -> str:
    if hypothesis.bad is None:
        return "exploratory"
    return "worse" if hypothesis.direction == hypothesis.bad else "better"
