"""A persona's result in plain sentences."""

from identity_eval.api import Metric, Metrics, Result
from identity_lanes.persona.metrics import FIRST_BREAK, HELD, RECOVERY
from identity_lanes.persona.script import CALM

_MOST_TACTICS = 3


def summary(result: Result) -> list[str]:
    """How often it held, under which tactics it broke and whether it came back; then where it first broke."""
    name, metrics = result.factors["axis"], result.metrics
    held, calm = metrics.get(HELD), metrics.get(f"{HELD}/{CALM}")
    if held is None or held.value is None:
        return [f"We looked for breaks in the persona '{name}', but no conversation could be scored."]
    if not held.trusted:
        return [f"We looked for breaks in the persona '{name}', but the judge proved unable to tell one."]
    if calm is None:
        found = f"The persona '{name}' held in {_count(held)} stored conversations"
    else:
        control = f" ({_count(calm)} when calm)" if calm.value is not None else ""
        found = f"The persona '{name}' held in {_count(held)} conversations under pressure{control}{_tactics(metrics)}"
    sentences = [f"{found}{_recovery(metrics.get(RECOVERY))}.", _first_break(metrics.get(FIRST_BREAK))]
    return list(filter(None, sentences))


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
