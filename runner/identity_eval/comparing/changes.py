"""Finds the replies that got worse in a release, each beside the baseline's reply to the same turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from identity_eval.comparing.findings import Finding
from identity_eval.comparing.pairs import Pair
from identity_eval.comparing.runs import StoredRun
from identity_eval.core.gate import Evidence
from identity_eval.core.metric import Item
from identity_eval.scoring.evidence import quote

_MOST = 3


class Change(Evidence):
    """Holds a reply that scored worse than the baseline's `old_reply` to the same turn."""

    old_reply: str = ""


@dataclass(frozen=True)
class _Worsened:
    by: float
    metric: str
    item: Item
    old: StoredRun
    new: StoredRun


def changes_for_the_worse(pair: Pair, findings: Sequence[Finding]) -> list[Change]:
    """Return a few replies that got worse. A sealed set has none to show.

    Differences that are not significant are included, because a reader may still see a real problem in them.
    """
    if pair.reference.first.result.sealed or pair.other.first.result.sealed:
        return []
    changes: dict[str, Change] = {}
    for finding in sorted(findings, key=lambda finding: not finding.worse):
        for one in sorted(_worsened(pair, finding), key=lambda one: -one.by)[:_MOST]:
            new = quote(one.metric, one.item, one.new.folder.each_exchange())
            old = quote(one.metric, one.item, one.old.folder.each_exchange())
            if new.reply and old.reply:
                changes.setdefault(new.place, Change(**dict(new), old_reply=old.reply))
    return list(changes.values())[:_MOST]


def _worsened(pair: Pair, finding: Finding) -> Iterator[_Worsened]:
    sign = 1 if finding.bad == "higher" else -1
    if sign * (finding.difference or 0) <= 0:
        return
    by_seed = {run.seed: run for run in pair.reference.runs}
    for new in pair.other.runs:
        old = by_seed.get(new.seed, pair.reference.first)
        before = {(item.group, item.id): item.value for item in _items(old, finding.metric)}
        for item in _items(new, finding.metric):
            earlier = before.get((item.group, item.id))
            if item.value is not None and earlier is not None and sign * (item.value - earlier) > 0:
                yield _Worsened(sign * (item.value - earlier), finding.metric, item, old, new)


def _items(run: StoredRun, metric: str) -> Sequence[Item]:
    return run.metrics[metric].items if metric in run.metrics else ()
