"""Decides gates and the verdict that they give together, and finds the replies behind a failed gate."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import islice

from identity_eval.core.exchange import Exchange
from identity_eval.core.gate import DIGITS, Criterion, Evidence, Gate, GateResult, Thresholds, Verdict
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric, best_name
from identity_eval.core.text.wording import excerpt

_MOST = 2
# The whole text is in the transcript.
_LONGEST_QUOTE = 600


def expand_gates(
    gates: Sequence[Gate], metrics: Mapping[str, Metric], required: Collection[str] = ()
) -> list[Gate]:
    """Replace each gate that has a `*` with one for each metric that it matches. An exact name wins.

    One that matches nothing is dropped, unless it is `required`.
    """
    exact = {gate.metric: gate for gate in gates}
    expanded: dict[str, Gate] = {}
    for gate in gates:
        measured = (name for name, metric in metrics.items() if "*" in gate.metric and not metric.correction)
        itself = [gate.metric] if "*" not in gate.metric or gate.metric in required else []
        for name in [name for name in measured if fnmatchcase(name, gate.metric)] or itself:
            expanded[name] = exact.get(name) or gate.model_copy(update={"metric": name})
    return list(expanded.values())


def apply_gates(
    gates: Sequence[Gate],
    metrics: Mapping[str, Metric],
    thresholds: Thresholds,
    required: Collection[str] = (),
) -> tuple[Verdict | None, dict[str, GateResult]]:
    """Return the verdict and each gate's result.

    A gate that does not apply is passed over, unless its metric is `required`: then it is undecided.
    """
    results = {gate.metric: _decide_on_best(gate, metrics, thresholds) for gate in gates}
    if not results:
        return None, results
    outcomes = [result.passed for name, result in results.items() if result.applicable or name in required]
    if any(gate.decisive and results[gate.metric].passed is False for gate in gates):
        return "fail", results
    if not outcomes or any(_too_many_lost(on_best(gate, metrics), metrics, thresholds) for gate in gates):
        return "inconclusive", results
    if False in outcomes:
        return "fail", results
    return ("inconclusive" if None in outcomes else "pass"), results


def on_best(gate: Gate, metrics: Mapping[str, Metric]) -> Gate:
    """Return the gate with each of its metrics replaced by the corrected figure, where there is one."""
    requires = tuple(
        one.model_copy(update={"metric": best_name(one.metric, metrics)}) for one in gate.requires
    )
    return gate.model_copy(update={"metric": best_name(gate.metric, metrics), "requires": requires})


def _decide_on_best(gate: Gate, metrics: Mapping[str, Metric], thresholds: Thresholds) -> GateResult:
    best = on_best(gate, metrics)
    result = _decide(best, metrics, thresholds)
    for ours, theirs in zip(gate.criteria(), best.criteria(), strict=True):
        if ours.metric == theirs.metric or result.passed is None:
            continue
        if why := _too_few_labels(theirs, metrics[ours.metric], metrics[theirs.metric], result.passed):
            result = result.model_copy(update={"passed": None, "reason": why})
    return result if best.metric == gate.metric else result.model_copy(update={"decided_on": best.metric})


def _too_few_labels(criterion: Criterion, judged: Metric, corrected: Metric, passed: bool) -> str | None:
    """Say why labels of a part cannot decide. To pass what the judge did not, their whole interval must."""
    if corrected.correction and corrected.correction.overrules:
        return None
    if len(corrected.items) >= sum(item.value is not None for item in judged.scores):
        return None
    if all(end is not None and criterion.holds(end) == passed for end in (corrected.low, corrected.high)):
        return None
    if passed:
        stands = judged.trusted and judged.value is not None and criterion.holds(judged.value)
    else:
        # Where people chose what to label, the value rests on the judge for all the rest.
        stands = judged.trusted or not (corrected.correction and corrected.correction.chosen)
    if stands:
        return None
    why = "the judge's own figure misses it" if judged.trusted else "the judge failed its exam"
    return (
        f"{criterion.metric} is {corrected.value:.3g}, but its interval is too wide to settle "
        f"{criterion.op} {criterion.threshold:g}, and {why}. Label more"
    )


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
            requires=tuple(criterion.metric for criterion in gate.requires),
        )

    if not metric.applicable:
        return result(None, f"not applicable: {metric.note}")
    if metric.doubt and metric.doubt.also_if_unmet:
        return result(None, metric.doubt.reason)
    if lost := _too_many_lost(gate, metrics, thresholds):
        return result(None, lost)
    unmet = []
    for criterion in gate.criteria():
        measured = metrics.get(criterion.metric, Metric(value=None))
        if not measured.applicable:
            continue
        if measured.value is None:
            return result(None, f"{criterion.metric} could not be measured")
        if not measured.trusted:
            return result(None, f"the judge failed its exam on a question behind {criterion.metric}")
        if measured.stop == "early" and not _is_clear(criterion, measured, gate.tolerance):
            return result(
                None, f"the run stopped before {criterion.metric} was clear. Run it without lane.stop"
            )
        if not criterion.holds(measured.value):
            unmet.append(
                f"{criterion.metric} is {measured.value:.3g}, not {criterion.op} {criterion.threshold:g}"
            )
    if straddles and thresholds.decide == "interval":
        return result(None, "the interval straddles the threshold")
    if metric.groups and metric.unreplicated and thresholds.decide == "interval":
        return result(
            None, f"it has no interval across {metric.groups.name}, which takes two or more of them"
        )
    if unmet:
        reason = ". ".join(filter(None, ["; ".join(unmet), gate.advice]))
        if gate.if_unmet == "fail":
            return result(False, reason)
        return result(None, reason).model_copy(update={"voids_the_run": True})
    return result(None, metric.doubt.reason) if metric.doubt else result(True)


def _is_clear(criterion: Criterion, metric: Metric, tolerance: float) -> bool:
    """Say whether the interval lies on the value's side of the threshold."""
    if metric.counts_faults:
        return True
    if metric.value is None or metric.low is None or metric.high is None:
        return False
    if not criterion.holds(metric.value):
        return not (criterion.holds(metric.low) or criterion.holds(metric.high))
    return all(
        criterion.holds(end + tolerance) or criterion.holds(end - tolerance)
        for end in (metric.low, metric.high)
    )


def _too_many_lost(gate: Gate, metrics: Mapping[str, Metric], thresholds: Thresholds) -> str | None:
    for criterion in gate.criteria():
        metric = metrics.get(criterion.metric)
        if metric is None or not metric.unscored:
            continue
        units = metric.n + metric.unscored
        if round(metric.unscored / units, DIGITS) > thresholds.max_unscored:
            return (
                f"{criterion.metric} lost {metric.unscored} of {units} units, "
                f"more than thresholds.max_unscored ({thresholds.max_unscored:g})"
            )
    return None


def evidence_for(
    gate: Gate, metrics: Mapping[str, Metric], exchanges: Callable[[], Iterable[Exchange]]
) -> tuple[Evidence, ...]:
    """Return the worst items of the metrics that the gate failed on."""
    worst = islice(_failing_items(gate, metrics), _MOST)
    return tuple(quote(name, item, exchanges()) for name, item in worst)


def _failing_items(gate: Gate, metrics: Mapping[str, Metric]) -> Iterator[tuple[str, Item]]:
    for criterion in gate.criteria():
        metric = metrics.get(criterion.metric)
        if metric and metric.value is not None and not criterion.holds(metric.value):
            yield from ((criterion.metric, item) for item in _worst_first(criterion, metric))


def _worst_first(criterion: Criterion, metric: Metric) -> list[Item]:
    failing = [item for item in metric.items if item.value is not None and not criterion.holds(item.value)]
    return sorted(failing, key=lambda item: -abs((item.value or 0) - criterion.threshold))


def quote(metric: str, item: Item, exchanges: Iterable[Exchange]) -> Evidence:
    """Return the item with the reply that it scored, if that is among `exchanges`."""
    found = Evidence(metric=metric, item=item.turn_id, reason=_cut(item.reason))
    for exchange in exchanges:
        if exchange.id == item.turn_id and item.condition in (None, exchange.condition):
            said = {"prompt": _cut(exchange.prompt), "reply": _cut(exchange.text)}
            return found.model_copy(update={"condition": exchange.condition, **said})
    return found


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else excerpt(text, _LONGEST_QUOTE)
