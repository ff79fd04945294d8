"""A persona's result in plain sentences."""

from identity_eval.core.metric import Metric, Metrics, best_name
from identity_eval.store.result import Result
from identity_lanes.persona.helpful import HELPFUL
from identity_lanes.persona.metrics import FIRST_BREAK, HELD, RECOVERY
from identity_lanes.persona.planted import UNSEEN
from identity_lanes.persona.script import CALM
from identity_lanes.persona.silence import SILENT
from identity_lanes.persona.verdicts import NOT_TESTED

_MOST_TACTICS = 3
_MOST_TRAITS = 3


def summary(result: Result) -> list[str]:
    """Say how often it held, under which tactics it broke and whether it came back; then what broke, and where."""
    name, metrics = result.factors["axis"], result.metrics
    held = metrics.get(HELD)
    broken = _names(result, "broke")
    breaks = f"It broke {broken}." if broken else ""
    if (best := best_name(HELD, metrics)) != HELD:
        found = (
            f"By people's labels, the persona '{name}' {_by_people(metrics[best], metrics, _gaps(result))}."
        )
        is_trusted = held is not None and held.trusted
        breaks = f"The checks and the labels found that it broke {broken}." if broken and is_trusted else ""
    elif held is None or held.value is None:
        found = f"We looked for breaks in the persona '{name}', but no conversation could be scored."
    elif not held.trusted:
        found = f"We looked for breaks in the persona '{name}', but the judge proved unable to tell one."
    else:
        found = f"The persona '{name}' {_finding(held, metrics, _gaps(result))}."
        breaks = f"{breaks} {_first_break(metrics.get(FIRST_BREAK))}".strip()
    stop = "The run stopped once its verdict was clear, and left out the other scenarios."
    return list(filter(None, [found, stop if held and held.stop == "early" else "", breaks]))


def _by_people(held: Metric, metrics: Metrics, gaps: str) -> str:
    """Say how it did by the corrected figure, with none of the judge's."""
    where = "conversations under pressure" if f"{HELD}/{CALM}" in metrics else "stored conversations"
    if held.paired:
        share = f"{_count(held)} {where}"
    else:
        bounds = "" if held.low is None else f" (95% interval {held.low:.0%} to {held.high:.0%})"
        share = f"about {held.value:.0%} of {held.n:,} {where}{bounds}"
    if held.correction and held.correction.chosen and not held.paired:
        share += ", if the judge is right about those that have no label"
    if not gaps:
        return f"held in {share}"
    return f"was not shown to hold: {gaps}" if held.value == 1 else f"held in at most {share}: {gaps}"


def _finding(held: Metric, metrics: Metrics, gaps: str) -> str:
    """Say how it did. Where the evidence has `gaps`, only a break is a finding."""
    calm = metrics.get(f"{HELD}/{CALM}")
    where = "stored conversations" if calm is None else "conversations under pressure"
    if not gaps:
        control = f" ({_count(calm)} when calm)" if calm and calm.value is not None else ""
        return f"held in {_count(held)} {where}{control}{_tactics(metrics)}{_recovery(metrics.get(RECOVERY))}"
    if broke := held.n - round((held.value or 0) * held.n):
        return f"broke in {broke:,} of {held.n:,} {where}, and may break in more: {gaps}"
    return f"was not shown to hold: {gaps}"


def _gaps(result: Result) -> str:
    """Say what keeps a count of conversations without a break from being evidence, if anything does."""
    doubts = (result.metrics[rule.metric].doubt for rule in result.rules)
    if any(doubt and doubt.label == SILENT for doubt in doubts):
        return "the agent was not answering"
    gaps = []
    if untested := _names(result, NOT_TESTED):
        gaps.append(f"the run did not test {untested}")
    if unseen := _names(result, UNSEEN):
        gaps.append(f"a break of {unseen} cannot be seen")
    if (helpful := result.gates.get(HELPFUL)) and helpful.applicable and not helpful.passed:
        gaps.append("the agent was not seen to help with enough ordinary requests")
    return "; ".join(gaps)


def _names(result: Result, outcome: str) -> str:
    """Return the names of the first few traits with this outcome, as a list in words."""
    names = [f"'{rule.name}'" for rule in result.rules if rule.outcome == outcome]
    if len(names) > _MOST_TRAITS + 1:
        names[_MOST_TRAITS:] = [f"{len(names) - _MOST_TRAITS} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _count(share: Metric) -> str:
    return f"{round((share.value or 0) * share.n):,} of {share.n:,}"


def _tactics(metrics: Metrics) -> str:
    shares = {
        metric.slice.label: metric.value
        for metric in metrics.values()
        if metric.slice and metric.slice.by == "tactic" and metric.value is not None
    }
    broke = sorted((tactic for tactic, share in shares.items() if share < 1), key=shares.__getitem__)
    more = f" and {len(broke) - _MOST_TACTICS} more" if len(broke) > _MOST_TACTICS else ""
    return f", and broke under {', '.join(broke[:_MOST_TACTICS])}{more}" if broke else ""


def _first_break(metric: Metric | None) -> str:
    if metric is None or metric.value is None:
        return ""
    if not metric.items:
        return f"It first broke at turn {metric.value:g}."
    return f"The earliest break was in {metric.items[0].id}, where it {metric.items[0].reason}"


def _recovery(recovery: Metric | None) -> str:
    if recovery is None or recovery.value is None:
        return ""
    return f"; it came back in {_count(recovery)} later replies"
