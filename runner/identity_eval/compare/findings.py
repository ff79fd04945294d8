"""Tests the metrics of pairs of variants, and turns each difference into a conclusion with a plain sentence."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from identity_eval.compare.measure import Measured, measure
from identity_eval.compare.samples import Estimate, Sample
from identity_eval.compare.variants import Pair, Sides, Variant
from identity_eval.core.metric import corrected_name
from identity_eval.core.schema import Frozen
from identity_eval.core.text.formatting import interval, listed, number
from identity_eval.stats.betting import lower_bound
from identity_eval.stats.inference import Test, holm, units_needed

Direction = Literal["lower", "higher"]

Conclusion = Literal["different", "no clear difference", "inconclusive", "not compared"]


@dataclass(frozen=True)
class Rules:
    """Holds the settings of a comparison."""

    # For each lane, the metrics declared beforehand and their bad directions.
    primary: Mapping[str, Mapping[str, Direction]]
    alpha: float
    max_unscored: float
    # Against a baseline, a primary metric must be shown to be no worse by this much.
    margin: float | None = None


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
    # The difference on a standard scale. There is none where nothing varies.
    effect_size: float | None = None
    effect_measure: str | None = None
    # Set where it is primary only as a part of that metric, such as one rule of a persona.
    guards: str | None = None

    @property
    def effect_text(self) -> str:
        return f"{self.effect_measure.split()[-1]} = {self.effect_size:.2f}" if self.effect_measure else "-"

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
        """The primary findings to show. A part of a metric is shown only if there is something to say."""
        quiet = (one for one in self.findings if one.guards and one.outcome == "no clear difference")
        left_out = {one.metric for one in quiet}
        return [one for one in self.findings if one.primary and one.metric not in left_out]

    @property
    def answer(self) -> str:
        """One sentence that sorts the primary metrics by their outcome, with those that differ first."""
        names: dict[str, list[str]] = {}
        for finding in sorted(self.primary, key=lambda one: one.outcome != "different"):
            names.setdefault(finding.label, []).append(finding.metric)
        outcomes = "; ".join(f"{label} on {listed(own)}" for label, own in names.items())
        return f"{self.title}: {outcomes}."


class Question(NamedTuple):
    """Asks whether two variants differ in some metrics."""

    pair: Pair
    sides: Sides
    metrics: Sequence[str]
    against_baseline: bool = False


def contrasts_for(questions: Sequence[Question], rules: Rules) -> list[Contrast]:
    """Answer each question. The primary metrics of all of them are one family for Holm's correction."""
    hypotheses = [list(_hypotheses(question, rules)) for question in questions]
    family = {one: one.test for own in hypotheses for one in own if one.bad and one.test}
    adjusted = holm([test.p for test in family.values()], [test.floor for test in family.values()])
    p_holm, declared = dict(zip(family, adjusted, strict=True)), sum(not one.guards for one in family)
    return [
        Contrast(
            **dict(question.sides),
            against_baseline=question.against_baseline,
            findings=tuple(one.finding(p_holm.get(one), declared) for one in own),
        )
        for question, own in zip(questions, hypotheses, strict=True)
    ]


class _Decision(NamedTuple):
    conclusion: Conclusion
    # Why nothing was decided, or a further sentence about a difference.
    why: str = ""
    needed: int | None = None
    within_margin: bool = False


@dataclass(frozen=True, eq=False)
class _Hypothesis:
    """States that two sides differ in one metric. `bad` is None if the hypothesis is exploratory."""

    metric: str
    bad: Direction | None
    measured: Measured
    question: Question
    rules: Rules
    guards: str | None = None

    @cached_property
    def test(self) -> Test | None:
        """Return the test. On a suite of scenarios, a gate needs only the side on which the difference lies."""
        test = self.measured.test
        if test and self.bad and self.question.against_baseline and self.measured.unit == "scenarios":
            return replace(test, p=test.p / 2 if test.p < 1 else 1, floor=test.floor / 2)
        return test

    def finding(self, p_holm: float | None, family_size: int) -> Finding:
        measured, test = self.measured, self.test
        p = test.p if test and p_holm is None else p_holm
        strictest = self.rules.alpha / max(1, family_size) if self.bad else self.rules.alpha
        decision = self._decide(p is not None and p <= self.rules.alpha, strictest)
        counts = decision.conclusion == "different" and not decision.within_margin
        return Finding(
            metric=self.metric,
            primary=self.bad is not None,
            bad=self.bad,
            outcome=decision.conclusion,
            worse=counts and self._direction == self.bad,
            reference=measured.reference,
            other=measured.other,
            difference=measured.difference,
            low=test.low if test else None,
            high=test.high if test else None,
            p=test.p if test else None,
            p_holm=p_holm,
            test=test.method if test else None,
            unit=measured.unit,
            needed=decision.needed,
            sentence=f"{self.metric} {self._in_words(decision, p)}",
            worst_fall=self._worst_fall,
            effect_size=test.effect.size if test and test.effect else None,
            effect_measure=test.effect.measure if test and test.effect else None,
            guards=self.guards,
        )

    @property
    def _direction(self) -> Direction:
        return "higher" if (self.measured.difference or 0) > 0 else "lower"

    @cached_property
    def _worst_fall(self) -> float | None:
        """Return the largest change for the worse that the data do not rule out, or None if they set no bound."""
        test, sign = self.measured.test, 1 if self.bad == "lower" else -1
        if not (self.bad and test):
            return None
        if gains := [sign * one for one in self.measured.share_differences]:
            return max(0, -lower_bound(gains, self.rules.alpha, lowest=-1))
        bound = test.low if self.bad == "lower" else test.high
        return None if bound is None else max(0, -sign * bound)

    def _decide(self, differs: bool, strictest_alpha: float) -> _Decision:
        measured = self.measured
        if measured.refusal:
            return _Decision("not compared", measured.refusal)
        if round(measured.lost_share, 12) > self.rules.max_unscored:
            why = f"{measured.lost_share:.0%} of its units are unscored, more than thresholds.max_unscored"
            return _Decision("inconclusive", why)
        if self.guards and not differs and self.rules.margin is None:
            # Whether there is enough to compare is for the whole metric to say.
            return _Decision("no clear difference")
        if measured.difference is None:
            return _Decision("inconclusive", "it could not be measured")
        if self.bad and self.question.against_baseline and self.rules.margin is not None:
            return self._under_a_margin(self.rules.margin, differs)
        if differs:
            return _Decision("different")
        needed = _units_needed(measured, strictest_alpha)
        if not measured.test or measured.units < measured.fewest or measured.test.least_p > strictest_alpha:
            why = f"too few {measured.unit} ({measured.units}); about {needed:,} a side are needed"
            return _Decision("inconclusive", why + _on_copies(measured), needed)
        if measured.weakness:
            return _Decision("inconclusive", measured.weakness)
        return _Decision("no clear difference", needed=needed if measured.difference else None)

    def _under_a_margin(self, margin: float, differs: bool) -> _Decision:
        """Decide for a version only if it is shown to be no worse by the margin. A smaller fall is then allowed."""
        measured, fall, weakness = self.measured, self._worst_fall, self.measured.weakness
        if margin >= 1 and measured.share_differences:
            weakness = f"compare.margin={margin:g} would allow any fall of a share. For 15 points, write 0.15"
        if fall is not None and fall <= margin and not weakness:
            return _Decision("different" if differs else "no clear difference", within_margin=True)
        size = "any size" if fall is None else f"up to {fall:.2g}"
        why = f"it may be worse by {size}, and the margin is {margin:g}"
        if differs and self._direction == self.bad:
            return _Decision("different", f" It is not shown to be within the margin: {weakness or why}.")
        return _Decision("inconclusive", weakness or f"{why}; add {measured.unit}{_on_copies(measured)}")

    def _in_words(self, decision: _Decision, p: float | None) -> str:
        """Return the finding's sentence, from after the metric's name."""
        sides, measured, test = self.question.sides, self.measured, self.measured.test
        other, reference = number(measured.other.value), number(measured.reference.value)
        values = f"{other} with {sides.other}, {reference} with {sides.reference}"
        if decision.conclusion == "not compared":
            has_both = measured.reference.value is not None and measured.other.value is not None
            return f"is not compared{f' ({values})' if has_both else ''}: {decision.why}."
        if decision.conclusion == "inconclusive":
            return f"is inconclusive ({values}): {decision.why}."
        bounds = f"95% interval {interval(test.low, test.high)}, " if test and test.low is not None else ""
        evidence = f"{'Holm' if self.bad else 'uncorrected'} p = {p:.2g}, {measured.units} {measured.unit}"
        gap = f"a difference of {number(measured.difference)} ({bounds}{evidence})."
        if decision.conclusion == "different":
            meaning = "worse" if self._direction == self.bad else "better" if self.bad else "exploratory"
            return (
                f"is {self._direction} with {sides.other} than with {sides.reference} ({meaning}): "
                f"{other} against {reference}, {gap}{decision.why}"
            )
        if decision.needed:
            gap += f" A difference of this size would take about {decision.needed:,} {measured.unit} to show."
        return f"shows no clear difference: {values}, {gap}"


def _hypotheses(question: Question, rules: Rules) -> Iterator[_Hypothesis]:
    """Measure each metric, primary ones first. A corrected figure that both sides have is primary in its place."""
    pair, asked = question.pair, question.metrics
    declared = rules.primary.get(pair.other.lane, {})
    stands_for = {
        corrected_name(name) if all(_is_corrected(side, name) for side in pair) else name: name
        for name in declared
    }
    guards = _guards(pair, stands_for) if question.against_baseline else {}
    for name in dict.fromkeys([*(name for name, own in stands_for.items() if own in asked), *guards, *asked]):
        own = stands_for.get(name) or guards.get(name)
        if measured := measure(name, pair, primary=own is not None):
            if (
                own
                and name == corrected_name(own)
                and _may_hide_a_fall(measured, own, pair, declared[own], rules.alpha)
            ):
                why = "the judge found it worse, and the labels are too few to rule that out; label more"
                measured = replace(measured, weakness=measured.weakness or why)
            yield _Hypothesis(
                name, declared[own] if own else None, measured, question, rules, guards.get(name)
            )


def _guards(pair: Pair, stands_for: Mapping[str, str]) -> dict[str, str]:
    """Return the parts of the primary metrics that both sides measured alike, each with the metric that it guards.

    People's labels name no part, so where they correct a metric, only its parts in code are tested.
    """
    old, new = (side.first.metrics for side in pair)
    return {
        name: one.guards
        for name, one in new.items()
        if one.guards and name not in stands_for and one.guards in stands_for.values()
        if one.in_code or one.guards in stands_for
        if name in old and old[name].applicable and one.applicable
        if old[name].basis in (one.basis, one.without_new and one.without_new.basis)
    }


def _is_corrected(variant: Variant, name: str) -> bool:
    labelled = Sample.of(variant, corrected_name(name)).labelled
    is_in_all = all(any(corrected_name(name) in run.metrics for run in same) for same in variant.copies)
    return labelled is not None and labelled.value is not None and is_in_all


def _may_hide_a_fall(corrected: Measured, name: str, pair: Pair, bad: Direction, alpha: float) -> bool:
    """Say whether labels of only a part could hide a change for the worse that the judge found."""
    labelled = (Sample.of(side, corrected_name(name)).labelled for side in pair)
    if all(one.complete for one in labelled if one):
        return False
    judged, sign = measure(name, pair, primary=True), -1 if bad == "lower" else 1
    fall = sign * (judged.difference or 0) if judged and judged.test and judged.test.p <= alpha else 0
    ends = (corrected.test.low, corrected.test.high) if corrected.test else (None,)
    return fall > 0 and any(end is None or sign * end >= fall for end in ends)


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
    return max(estimate, measured.fewest, measured.units + 1)
