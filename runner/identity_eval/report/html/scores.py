"""Groups a run's scores by the reply that they are about."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass

from identity_eval.compare.runs import StoredRun
from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric, Metrics
from identity_eval.core.schema import digest
from identity_eval.report.headline import UNTRUSTED


@dataclass(frozen=True)
class Score:
    """One item of one metric."""

    metric: str
    item: Item
    # True where the scorer says that the item failed, and can be trusted.
    failed: bool
    # True where its metric covers only some of another metric's units.
    is_slice: bool = False


@dataclass(frozen=True)
class ScoredReply:
    """A reply with its scores and its HTML anchor."""

    exchange: Exchange
    scores: list[Score]
    anchor: str

    @property
    def failed(self) -> bool:
        return any(score.failed for score in self.scores)

    @property
    def distinct_scores(self) -> list[Score]:
        """Its scores, without those that only say again what another one says."""
        kept: list[Score] = []
        for score in sorted(
            self.scores, key=lambda one: (not one.failed, one.is_slice, len(one.item.reason))
        ):
            said = [one for one in kept if one.item.reason]
            is_covered = score.is_slice and any(not one.is_slice for one in said)
            if not (is_covered or any(score.item.reason.startswith(one.item.reason) for one in said)):
                kept.append(score)
        return kept


def reply_anchor(run: StoredRun, turn: str, condition: str | None) -> str:
    """Return the HTML anchor of a reply. With no condition, it covers all of the run's replies to the turn."""
    return f"r{digest(str(run.folder.path), turn, condition)[:12]}"


def scores_by_turn(run: StoredRun, turn_ids: Container[str] = ()) -> dict[str, list[Score]]:
    """Return the run's scores by turn id.

    A score that only repeats that of its parent metric is left out, unless it fails and is not a slice.
    """
    scores = defaultdict(list)
    shown = set()
    for name, metric in run.metrics.items():
        parents = list(_parent_metrics(name, run.metrics))
        label = name if metric.trusted else name + UNTRUSTED
        for item in items_with_failures(metric):
            failed = item.failed and metric.trusted
            content = (item.id, item.turn_id, item.condition, item.group, item.value, item.reason)
            repeats = any((parent, content) in shown for parent in parents)
            if not item.in_code and (not repeats or (failed and not metric.slice)):
                shown.add((name, content))
                turn = item.id if item.id in turn_ids and item.turn_id not in turn_ids else item.turn_id
                scores[turn].append(Score(label, item, failed, metric.slice is not None))
    return scores


def items_with_failures(metric: Metric) -> list[Item]:
    """Return the metric's items, each followed by the other replies that failed in its conversation."""
    return [one for item in metric.items for one in (item, *item.also_failed)]


def _parent_metrics(name: str, metrics: Metrics) -> Iterator[str]:
    """Yield the metric that this one is part of, then the one that that is part of, and so on."""
    seen = {name}
    while (parent := metrics[name].part_of) and parent in metrics and parent not in seen:
        seen.add(name := parent)
        yield parent
