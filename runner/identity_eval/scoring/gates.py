"""Checks one gate: what stands in its way, whether it is met, and which replies made it fail."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import islice

from identity_eval.core.exchange import Exchange
from identity_eval.core.gate import (
    DIGITS,
    Blockable,
    Criterion,
    Evidence,
    Gate,
    GateResult,
    Obstacle,
    ObstacleKind,
    Thresholds,
)
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric, best_name
from identity_eval.core.text.wording import excerpt
from identity_eval.stats.estimates import wilson

ReadExchanges = Callable[[], Iterable[Exchange]]
_Problem = tuple[ObstacleKind, str]

_ABSENT = Metric(value=None)
_MOST_QUOTES = 2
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


def check_gate(
    gate: Gate,
    metrics: Mapping[str, Metric],
    thresholds: Thresholds,
    is_required: bool,
    exchanges: ReadExchanges | None,
) -> GateResult:
    """Check the gate, on the figures that people's labels have corrected where there are any."""
    best = _on_best(gate, metrics)
    metric = metrics.get(best.metric, _ABSENT)
    unmet = _unmet(best, metrics)
    why_unmet = "; ".join(_why_unmet(one, metrics[one.metric]) for one in unmet)
    why_unmet = ". ".join(filter(None, [why_unmet, gate.advice])) if unmet else ""

    problems = list(_unusable_figures(best, metrics, thresholds))
    if not problems and unmet and gate.if_unmet == "inconclusive":
        problems = [("missed", why_unmet)]
    if not problems and not unmet and metric.doubt:
        problems = [("doubt", metric.doubt.reason)]
    if not problems and not unmet:
        problems = list(_too_many_breaks(best, metric))
    problems = problems or list(_too_few_labels(gate, metrics, is_met=not unmet))

    passed = None if problems else not unmet
    is_missed = passed is False or (passed is None and gate.if_unmet == "inconclusive")
    worst = islice(_failing_items(unmet if is_missed else (), metrics), _MOST_QUOTES)
    return GateResult(
        passed=passed,
        threshold=gate.threshold,
        op=gate.op,
        straddles=_straddles(best, metric),
        applicable=metric.applicable,
        reason=problems[0][1] if problems else why_unmet,
        obstacles=tuple(
            Obstacle(kind=kind, blocks=_blocked_by(kind, gate, is_required), reason=reason)
            for kind, reason in problems
        ),
        requires=tuple(criterion.metric for criterion in best.requires),
        evidence=tuple(quote(name, item, exchanges()) for name, item in worst) if exchanges else (),
        decided_on=None if best.metric == gate.metric else best.metric,
    )


def _blocked_by(kind: ObstacleKind, gate: Gate, is_required: bool) -> tuple[Blockable, ...]:
    if kind == "not_applicable":
        return ("pass",) if is_required else ()
    # A run that lost many units may have failed its other gates for the same cause.
    verdicts: tuple[Blockable, ...] = ("pass", "fail") if kind == "lost_units" else ("pass",)
    return (*verdicts, "held") if gate.if_unmet == "inconclusive" else verdicts


def _on_best(gate: Gate, metrics: Mapping[str, Metric]) -> Gate:
    """Return the gate with each of its metrics replaced by the corrected figure, where there is one."""
    requires = tuple(
        one.model_copy(update={"metric": best_name(one.metric, metrics)}) for one in gate.requires
    )
    return gate.model_copy(update={"metric": best_name(gate.metric, metrics), "requires": requires})


def _unmet(gate: Gate, metrics: Mapping[str, Metric]) -> list[Criterion]:
    measured = ((one, metrics.get(one.metric, _ABSENT)) for one in gate.criteria())
    return [one for one, metric in measured if metric.applicable and _misses(one, metric)]


def _misses(criterion: Criterion, metric: Metric) -> bool:
    if metric.breaks and criterion.op in (">", ">="):
        is_shown_lower = metric.high is not None and not criterion.holds(metric.high)
        return metric.breaks.confirmed and (_allows_no_break(criterion, metric) or is_shown_lower)
    return not (metric.value is None or criterion.holds(metric.value))


def _allows_no_break(criterion: Criterion, metric: Metric) -> bool:
    return bool(metric.breaks) and (criterion.threshold >= 1 or bool(metric.rule and metric.rule.must))


def _why_unmet(criterion: Criterion, metric: Metric) -> str:
    if metric.rule and _allows_no_break(criterion, metric):
        return f"it broke the rule '{metric.rule.name}'"
    return f"{criterion.metric} is {metric.value:.3g}, not {criterion.op} {criterion.threshold:g}"


def _too_many_breaks(gate: Gate, metric: Metric) -> Iterator[_Problem]:
    """A rule that broke passes only on its whole interval, with each break outside its tries as one more failure."""
    if metric.rule and metric.breaks and metric.breaks.confirmed:
        low, _ = wilson(round((metric.value or 0) * metric.n), metric.n + metric.breaks.elsewhere)
        if not gate.holds(low or 0):
            share = f"too few tries show whether the share that keeps it is {gate.op} {gate.threshold:g}"
            yield "unclear_interval", f"'{metric.rule.name}' broke, and {share}. Add scenarios for it"


def _unusable_figures(
    gate: Gate, metrics: Mapping[str, Metric], thresholds: Thresholds
) -> Iterator[_Problem]:
    """Yield each reason why the figures can neither pass nor fail the gate, the most telling first."""
    metric = metrics.get(gate.metric, _ABSENT)
    measured = [(one, metrics.get(one.metric, _ABSENT)) for one in gate.criteria()]
    if metric.trusted and _allows_no_break(gate, metric) and _misses(gate, metric):
        # One counterexample stands, however little else is known.
        return
    if not metric.applicable:
        yield "not_applicable", f"not applicable: {metric.note}"
    elif metric.doubt and (
        metric.doubt.also_if_unmet or (metric.breaks and not (metric.n and metric.trusted))
    ):
        yield "doubt", metric.doubt.reason
    for criterion, one in measured:
        units = one.n + one.unscored
        if one.unscored and round(one.unscored / units, DIGITS) > thresholds.max_unscored:
            limit = f"thresholds.max_unscored ({thresholds.max_unscored:g})"
            yield "lost_units", f"{criterion.metric} lost {one.unscored} of {units} units, more than {limit}"
    if not metric.applicable:
        return
    for criterion, one in measured:
        name = criterion.metric
        if not one.applicable:
            continue
        if one.value is None:
            yield "not_measured", f"{name} could not be measured"
        elif not one.trusted:
            yield "untrusted", f"the judge failed its exam on a question behind {name}"
        elif one.stop == "early" and not _is_clear(criterion, one):
            yield "stopped_early", f"the run stopped before {name} was clear. Run it without lane.stop"
    if thresholds.decide == "interval" and _straddles(gate, metric):
        yield "unclear_interval", "the interval straddles the threshold"
    elif thresholds.decide == "interval" and metric.groups and metric.unreplicated:
        units_name = metric.groups.name
        yield "unclear_interval", f"it has no interval across {units_name}, which takes two or more of them"


def _too_few_labels(gate: Gate, metrics: Mapping[str, Metric], is_met: bool) -> Iterator[_Problem]:
    """Yield why labels of a part cannot decide. To pass what the judge did not, their whole interval must."""
    for criterion in gate.criteria():
        name = best_name(criterion.metric, metrics)
        if name == criterion.metric:
            continue
        judged, corrected = metrics[criterion.metric], metrics[name]
        if not _labels_settle(criterion, judged, corrected, is_met):
            why = "the judge's own figure misses it" if judged.trusted else "the judge failed its exam"
            bound = f"{criterion.op} {criterion.threshold:g}"
            width = f"{name} is {corrected.value:.3g}, but its interval is too wide to settle {bound}"
            yield "too_few_labels", f"{width}, and {why}. Label more"


def _labels_settle(criterion: Criterion, judged: Metric, corrected: Metric, is_met: bool) -> bool:
    if corrected.correction and corrected.correction.overrules:
        return True
    if len(corrected.items) >= sum(item.value is not None for item in judged.scores):
        return True
    if all(end is not None and criterion.holds(end) == is_met for end in (corrected.low, corrected.high)):
        return True
    if is_met:
        return judged.trusted and judged.value is not None and criterion.holds(judged.value)
    # Where people chose what to label, the value rests on the judge for all the rest.
    return judged.trusted or not (corrected.correction and corrected.correction.chosen)


def _straddles(criterion: Criterion, metric: Metric) -> bool:
    if metric.low is None or metric.high is None or _allows_no_break(criterion, metric):
        return False
    return criterion.holds(metric.low) != criterion.holds(metric.high)


def _is_clear(criterion: Criterion, metric: Metric) -> bool:
    """Say whether a run that stopped early can decide: by a count, or by an interval on one side of the threshold."""
    if metric.counts_faults:
        return True
    if metric.breaks and not metric.breaks.confirmed:
        # Where one break fails the rule, that break may be in any scenario that was left out.
        return metric.low is not None and criterion.holds(metric.low)
    return metric.low is not None and metric.high is not None and not _straddles(criterion, metric)


def _failing_items(unmet: Iterable[Criterion], metrics: Mapping[str, Metric]) -> Iterator[tuple[str, Item]]:
    """Yield the items that miss each criterion, the worst first, with their metric's name."""
    for criterion in unmet:
        misses = [
            (abs(item.value - criterion.threshold), item)
            for item in metrics[criterion.metric].cited or metrics[criterion.metric].items
            if item.value is not None and not criterion.holds(item.value)
        ]
        yield from ((criterion.metric, item) for _, item in sorted(misses, key=lambda miss: -miss[0]))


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
