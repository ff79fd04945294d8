"""Gates are data: a metric, a comparison and a threshold."""

import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from identity_eval.schema import AnyCase, Authored, Frozen, Share
from identity_eval.scoring.metric import Metric
from identity_eval.scoring.stats import ONE_CONVERSATION

Verdict = Literal["pass", "fail", "inconclusive"]

_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
# A mean that is exactly on its threshold must not land on either side by rounding error.
_DIGITS = 12


class Thresholds(Frozen):
    """The named numbers that gates refer to, and the two rules that apply to every gate."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float] = Field(init=False)

    divergence: Share
    coherence: Share
    causal_alpha: Share
    max_unscored: Share
    decide: Annotated[Literal["estimate", "interval"], AnyCase]


class Condition(Authored):
    metric: str
    op: Literal[">", ">=", "<", "<="]
    threshold: float

    def holds(self, value: float) -> bool:
        return bool(_COMPARISONS[self.op](round(value, _DIGITS), self.threshold))


class Gate(Condition):
    """`requires` are further conditions on other metrics; one that is not applicable is passed over."""

    requires: tuple[Condition, ...] = ()

    def conditions(self) -> Iterator[Condition]:
        yield self
        yield from self.requires


class GateResult(Frozen):
    """`passed` is None where the gate could not be decided, and `reason` says why."""

    passed: bool | None
    threshold: float
    op: str
    straddles: bool = False
    applicable: bool = True
    reason: str = ""


def apply_gates(
    gates: Sequence[Gate],
    metrics: Mapping[str, Metric],
    thresholds: Thresholds,
    required: Collection[str] = (),
) -> tuple[Verdict | None, dict[str, GateResult]]:
    """A gate that does not apply is passed over, unless its metric is `required`: then it is undecided."""
    results = {gate.metric: _decide(gate, metrics, thresholds) for gate in gates}
    if not results:
        return None, results
    outcomes = [result.passed for name, result in results.items() if result.applicable or name in required]
    if not outcomes or any(_too_many_lost(gate, metrics, thresholds) for gate in gates):
        return "inconclusive", results
    if False in outcomes:
        return "fail", results
    return ("inconclusive" if None in outcomes else "pass"), results


def _decide(gate: Gate, metrics: Mapping[str, Metric], thresholds: Thresholds) -> GateResult:
    metric = metrics.get(gate.metric, Metric(value=None))
    straddles = (
        metric.low is not None
        and metric.high is not None
        and gate.holds(metric.low) != gate.holds(metric.high)
    )

    def result(passed: bool | None, reason: str = "") -> GateResult:
        return GateResult(
            passed=passed,
            threshold=gate.threshold,
            op=gate.op,
            straddles=straddles,
            applicable=metric.applicable,
            reason=reason,
        )

    if not metric.applicable:
        return result(None, f"not applicable: {metric.note}")
    if lost := _too_many_lost(gate, metrics, thresholds):
        return result(None, lost)
    unmet = []
    for condition in gate.conditions():
        measured = metrics.get(condition.metric, Metric(value=None))
        if not measured.applicable:
            continue
        if measured.value is None:
            return result(None, f"{condition.metric} could not be measured")
        if not condition.holds(measured.value):
            unmet.append(
                f"{condition.metric} is {measured.value:.3g}, not {condition.op} {condition.threshold:g}"
            )
    if straddles and thresholds.decide == "interval":
        return result(None, "the interval straddles the threshold")
    if ONE_CONVERSATION in metric.note and thresholds.decide == "interval":
        return result(None, "one conversation has no interval to decide on")
    return result(not unmet, "; ".join(unmet))


def _too_many_lost(gate: Gate, metrics: Mapping[str, Metric], thresholds: Thresholds) -> str | None:
    for condition in gate.conditions():
        metric = metrics.get(condition.metric)
        if metric is None or not metric.unscored:
            continue
        units = metric.n + metric.unscored
        if round(metric.unscored / units, _DIGITS) > thresholds.max_unscored:
            return (
                f"{condition.metric} lost {metric.unscored} of {units} units, "
                f"more than thresholds.max_unscored ({thresholds.max_unscored:g})"
            )
    return None
