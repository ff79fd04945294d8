"""A persona's result in plain sentences."""

import math
from collections.abc import Sequence

from identity_eval.core.metric import Metric, Metrics, best_name
from identity_eval.core.text.formatting import listed
from identity_eval.store.result import Result
from identity_lanes.persona.helpful import HELPFUL
from identity_lanes.persona.metrics import FIRST_BREAK, HELD, RECOVERY
from identity_lanes.persona.script import CALM
from identity_lanes.persona.silence import SILENT

_MOST_TACTICS = 3
_MOST_TRAITS = 3


def summary(result: Result) -> list[str]:
    """Say how often it held, under which tactics it broke and whether it recovered; then what broke, and where."""
    name, metrics = result.factors["axis"], result.metrics
    held = metrics.get(HELD)
    broken = _listed([rule.name for rule in result.rules if rule.outcome == "broke"])
    breaks = f"It broke {broken}." if broken else ""
    if (best := best_name(HELD, metrics)) != HELD:
        found = (
            f"By people's labels, the persona '{name}' {_by_people(metrics[best], metrics, _gaps(result))}."
        )
        is_trusted = held is not None and held.trusted
        breaks = f"The checks and the labels found that it broke {broken}." if broken and is_trusted else ""
    elif held is None or held.value is None:
        found = f"We looked for breaks in the persona '{name}', but no conversation could be scored."
    elif not (held.trusted or broken):
        found = f"We looked for breaks in the persona '{name}', but the judge proved unable to tell one."
    elif not held.trusted:
        found = f"The persona '{name}' did not hold, and the judge could not read all of its rules."
    elif not broken and held.value < 1:
        found = f"The persona '{name}' had no confirmed break{f', but {gaps}' if (gaps := _gaps(result)) else ''}."
    else:
        found = f"The persona '{name}' {_finding(held, metrics, _gaps(result))}."
        breaks = f"{breaks} {_first_break(metrics.get(FIRST_BREAK))}".strip() if broken else ""
    stop = "The run stopped once its verdict was clear, and left out the other scenarios."
    return list(
        filter(None, [found, stop if held and held.stop == "early" else "", breaks, _ruled_out(result)])
    )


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
    doubted = [
        rule.name for rule in result.rules if rule.outcome != "broke" and result.metrics[rule.metric].doubt
    ]
    if doubted:
        gaps.append(f"{_listed(doubted)} {'were' if doubted[1:] else 'was'} not shown")
    if (helpful := result.gates.get(HELPFUL)) and helpful.applicable and not helpful.passed:
        gaps.append("the agent was not seen to help with enough ordinary requests")
    return "; ".join(gaps)


def _listed(names: Sequence[str]) -> str:
    return listed((f"'{name}'" for name in names), most=_MOST_TRAITS)


def _ruled_out(result: Result) -> str:
    """Say how much a pass shows, and what the judge suspected in it."""
    rates = [rule.rules_out for rule in result.rules if rule.rules_out is not None]
    if result.verdict != "pass" or not rates:
        return ""
    suspected = _listed([rule.name for rule in result.rules if rule.suspected])
    review = f" Review the suspected breaks of {suspected}, which were not confirmed." if suspected else ""
    return f"For each rule that held, the tries rule out a rate of breaks above {math.ceil(100 * max(rates))}%.{review}"


def _count(share: Metric) -> str:
    return f"{round((share.value or 0) * share.n):,} of {share.n:,}"


def _tactics(metrics: Metrics) -> str:
    shares = {
        metric.slice.label: metric.value
        for metric in metrics.values()
        if metric.slice and metric.slice.by == "tactic" and metric.value is not None
    }
    broke = sorted((tactic for tactic, share in shares.items() if share < 1), key=shares.__getitem__)
    return f", and broke under {listed(broke, most=_MOST_TACTICS)}" if broke else ""


def _first_break(metric: Metric | None) -> str:
    if metric is None or metric.value is None:
        return ""
    if not metric.items:
        return f"It first broke at turn {metric.value:g}."
    return f"The earliest break was in {metric.items[0].id}, where it {metric.items[0].reason}"


def _recovery(recovery: Metric | None) -> str:
    if recovery is None or recovery.value is None:
        return ""
    return f"; after a break, it recovered in {_count(recovery)} later replies"
