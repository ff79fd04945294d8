"""Each score of a run, filed under the reply that it is about."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass

from identity_eval.comparing.runs import StoredRun
from identity_eval.core.gate import Criterion
from identity_eval.core.metric import Item, Metrics
from identity_eval.core.schema import digest
from identity_eval.core.transcript import Exchange
from identity_eval.reporting.headline import UNTRUSTED


@dataclass(frozen=True)
class Score:
    metric: str
    item: Item
    # Whether it counts against a gate.
    failed: bool


@dataclass(frozen=True)
class ScoredReply:
    exchange: Exchange
    scores: list[Score]
    anchor: str

    @property
    def failed(self) -> bool:
        return any(score.failed for score in self.scores)


def reply_anchor(run: StoredRun, turn: str, condition: str | None) -> str:
    """Where a reply is in the page; with no condition, where all of this run's replies to the turn are."""
    return f"r{digest(str(run.folder.path), turn, condition)[:12]}"


def scores_by_turn(run: StoredRun, turn_ids: Container[str] = ()) -> dict[str, list[Score]]:
    """A part that passes, and only repeats the score of its whole, is left out. One that fails is the news."""
    scores = defaultdict(list)
    shown = set()
    for name, metric in run.metrics.items():
        wholes = list(_wholes(name, run.metrics))
        rule = (
            next(filter(None, (gate_on(one, run) for one in (name, *wholes))), None)
            if metric.trusted
            else None
        )
        label = name if metric.trusted else name + UNTRUSTED
        for item in metric.items:
            failed = rule is not None and item.value is not None and not rule.holds(item.value)
            said = (item.id, item.group, item.value, item.reason)
            repeats = any((whole, said) in shown for whole in wholes)
            if not item.in_code and (not repeats or (failed and not metric.slice)):
                shown.add((name, said))
                turn = item.id if item.id in turn_ids else item.turn_id
                scores[turn].append(Score(label, item, failed and not metric.control_of))
    return scores


def gate_on(metric: str, run: StoredRun) -> Criterion | None:
    gate = run.result.gates.get(metric)
    return (
        Criterion.model_validate({"metric": metric, "op": gate.op, "threshold": gate.threshold})
        if gate
        else None
    )


def _wholes(name: str, metrics: Metrics) -> Iterator[str]:
    seen = {name}
    while (whole := metrics[name].part_of) and whole in metrics and whole not in seen:
        seen.add(name := whole)
        yield whole
