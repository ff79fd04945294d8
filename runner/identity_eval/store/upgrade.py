"""Upgrades what earlier formats stored, in memory.

That release read these facts out of names, notes and ids. Here they become fields, so that nothing else has to.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import Any

from identity_eval.core.item import Item
from identity_eval.core.metric import Groups, Metric, Metrics, Section, Slice

_CONTROLS = ("control", "noise_floor", "placebo", "sham", "chance", "none", "false_alarms")
_LONE_UNIT_NOTES = {
    "conversations": "One conversation gives no interval across conversations; sweep seeds to get one.",
    "histories": "One history gives no interval across histories; raise lane.histories.",
}
_SECTIONS = {
    "mcadams": Section(
        id="mcadams",
        title="McAdams coding",
        caution="Model-labelled, and not validated against human coders.",
    ),
    "contamination": Section(id="leaks", title="Leak findings", shows="lists"),
}

_SIGNS = re.compile(
    r"judge gave no token probabilities|filtered: .*(?:data policy|guardrail restrictions)", re.IGNORECASE
)


def with_old_defaults(config: dict[str, Any]) -> dict[str, Any]:
    """Fill in the keys whose default today is not what an older run did."""
    # The judges of release 0.1.0 always reasoned, and its caches hold those calls.
    return config | {"judge": {"logprobs": False} | config["judge"]}


def upgraded(metrics: Metrics) -> Metrics:
    """Doing this twice changes nothing more."""
    return {name: _with_groups(_described(name, metric, metrics)) for name, metric in metrics.items()}


def _described(name: str, metric: Metric, siblings: Metrics) -> Metric:
    parts = name.split("/")
    ancestors = ["/".join(parts[:length]) for length in range(1, len(parts))]
    controlled = [parent for parent, part in zip(ancestors, parts[1:], strict=True) if part in _CONTROLS]
    _, _, domain = name.partition("/domain/")
    return metric.changed(
        kind="p_value" if name.endswith("/p") else "usage" if name.startswith("usage/") else metric.kind,
        control_of=metric.control_of or next(iter(controlled), None),
        part_of=metric.part_of
        or next((parent for parent in reversed(ancestors) if parent in siblings), None),
        section=metric.section or (_SECTIONS.get(parts[0]) if ancestors else None),
        slice=metric.slice or (Slice(by="domain", label=domain) if domain else None),
        items=tuple(map(_with_turn, metric.items)),
    )


def _with_turn(item: Item) -> Item:
    """Ids had the forms `turn`, `earlier~turn` and, within a group, `turn/condition`."""
    if item.turn is not None:
        return item
    if "~" in item.id:
        return item.model_copy(update={"turn": item.id.rpartition("~")[2]})
    if item.group is not None and "/" in item.id:
        turn, _, condition = item.id.rpartition("/")
        return item.model_copy(update={"turn": turn, "condition": condition})
    return item


def _with_groups(metric: Metric) -> Metric:
    if metric.groups:
        return metric
    for name, note in _LONE_UNIT_NOTES.items():
        if note in metric.note:
            rest = " ".join(metric.note.replace(note, "").split())
            return metric.changed(groups=Groups(name=name, count=1), note=rest)
    by_group = defaultdict(list)
    for item in metric.items:
        if item.group is not None and item.value is not None:
            by_group[item.group].append(item.value)
    means = [fmean(values) for values in by_group.values()]
    if len(means) > 1 and metric.value is not None and math.isclose(fmean(means), metric.value, abs_tol=1e-9):
        return metric.changed(groups=Groups(name="histories", count=len(means)))
    return metric


def tell_of_passing_fault(reasons: Iterable[str | None]) -> bool:
    """Return whether any of these notes, or reasons for a missing score, names such a fault."""
    return any(_SIGNS.search(reason) for reason in reasons if reason)


def summary_or_verdict(summary: tuple[str, ...], explain_verdict: Callable[[], str]) -> tuple[str, ...]:
    """Return the stored summary or, for a run that has none, one sentence on its verdict."""
    return summary or (explain_verdict(),)


def end_time_of_untimed_run(start_ms: int, logged_end_ms: int | None) -> int:
    """Return the end time for a run that stored no duration. It keeps the one that MLflow already has."""
    return logged_end_ms or start_ms
