"""Finds the replies behind a release that got worse: the old and the new reply to the same turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from identity_eval.compare.findings import Finding
from identity_eval.compare.runs import StoredRun
from identity_eval.compare.samples import Sample
from identity_eval.compare.variants import Pair
from identity_eval.core.gate import Evidence
from identity_eval.core.item import Item
from identity_eval.core.metric import Rule
from identity_eval.scoring.gates import quote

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

    def quoted(self) -> Change | None:
        """Return both replies, or None if the item does not point to one turn of both runs."""
        new, old = (quote(self.metric, self.item, run.folder.each_exchange()) for run in (self.new, self.old))
        is_found = (new.reply or new.prompt) and (old.reply or old.prompt)
        return Change(**dict(new), old_reply=old.reply) if is_found else None


def changes_for_the_worse(pair: Pair, findings: Sequence[Finding]) -> tuple[list[Change], int]:
    """Return the replies to quote, and how many more got worse. A sealed set has none to show.

    They are listed even if the difference is not significant, because a reader may see that it matters.
    """
    old, new = pair.reference.first, pair.other.first
    # In logs of two periods, the same id is not the same conversation.
    if old.result.sealed or new.result.sealed or (new.is_of_logs and not new.has_same_script(old)):
        return [], 0
    rules = {name: one.rule for name, one in new.metrics.items() if one.rule and not one.correction}
    if rules:
        return _one_for_each_rule(pair, rules)
    changes: dict[str, Change] = {}
    for finding in sorted(findings, key=lambda finding: not finding.worse):
        sign = 1 if finding.bad == "higher" else -1
        worsened = _worsened(pair, finding.metric, sign) if sign * (finding.difference or 0) > 0 else ()
        for one in sorted(worsened, key=lambda one: -one.by)[:_MOST]:
            if (change := one.quoted()) and change.reply and change.old_reply:
                changes.setdefault(change.place, change)
    return list(changes.values())[:_MOST], 0


def _one_for_each_rule(pair: Pair, rules: dict[str, Rule]) -> tuple[list[Change], int]:
    """Quote one new break of each rule, `must` rules first, even if the rule healed elsewhere."""
    compared = [
        name for name in rules if Sample.of(pair.reference, name).bases == Sample.of(pair.other, name).bases
    ]
    # A rule that has no item for a case was not broken there.
    worsened = {name: list(_worsened(pair, name, sign=-1, if_absent=1)) for name in compared}
    in_order = sorted(compared, key=lambda name: (not rules[name].must, -len(worsened[name])))
    firsts = (next(filter(None, (one.quoted() for one in worsened[name])), None) for name in in_order)
    changes = list(filter(None, firsts))
    return changes, sum(map(len, worsened.values())) - len(changes)


def _worsened(pair: Pair, metric: str, sign: int, if_absent: float | None = None) -> Iterator[_Worsened]:
    by_seed = {run.seed: run for run in pair.reference.runs}
    for new in pair.other.distinct_runs:
        old = by_seed.get(new.seed, pair.reference.first)
        before = {item.key: item.value for item in _items(old, metric)}
        for item in _items(new, metric):
            earlier = before.get(item.key, if_absent if item.id in old.cases else None)
            by = 0 if item.value is None or earlier is None else sign * (item.value - earlier)
            if by > 0 and old.cases.get(item.id) == new.cases.get(item.id):
                yield _Worsened(by, metric, item, old, new)


def _items(run: StoredRun, metric: str) -> Sequence[Item]:
    own = run.metrics.get(metric)
    return list({item.key: item for item in (*own.items, *own.cited)}.values()) if own else ()
