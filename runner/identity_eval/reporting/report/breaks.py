"""Conversations that failed, each split at the reply where it did."""

from collections.abc import Sequence
from dataclasses import dataclass

from identity_eval.comparing.runs import StoredRun
from identity_eval.core.metric import Item, Metrics
from identity_eval.reporting.report.marks import ScoredReply, scores_by_turn

# Of one metric in one cell.
MOST_CONVERSATIONS = 50


@dataclass(frozen=True)
class BrokenConversation:
    item: Item
    before: Sequence[ScoredReply]
    at: ScoredReply
    after: Sequence[ScoredReply]


@dataclass(frozen=True)
class Breaks:
    metric: str
    count: int
    shown: Sequence[BrokenConversation]


def breaks_in(run: StoredRun, metrics: Metrics) -> list[Breaks]:
    """Each item of `metrics` is a conversation. One that scored 0 points to the reply that broke it."""
    failed = {name: [item for item in metric.items if item.value == 0] for name, metric in metrics.items()}
    wanted = [item for items in failed.values() for item in items[:MOST_CONVERSATIONS]]
    said = _conversations(run, wanted)
    return [
        Breaks(name, len(items), [_split(item, said[_key(item)]) for item in items[:MOST_CONVERSATIONS]])
        for name, items in failed.items()
        if items
    ]


def _key(item: Item) -> tuple[str, str]:
    return item.id, item.condition or ""


def _conversations(run: StoredRun, items: Sequence[Item]) -> dict[tuple[str, str], list[ScoredReply]]:
    turns = {(item.turn_id, item.condition or ""): _key(item) for item in items}
    # An item names its conversation in its own way, so the conversation is found through its turn.
    owners = {
        (exchange.conversation, exchange.condition): turns[exchange.id, exchange.condition]
        for exchange in (run.folder.each_exchange() if turns else ())
        if (exchange.id, exchange.condition) in turns
    }
    said: dict[tuple[str, str], list[ScoredReply]] = {_key(item): [] for item in items}
    scores = scores_by_turn(run) if said else {}
    for exchange in run.folder.each_exchange() if said else ():
        place = (exchange.conversation, exchange.condition)
        if (replies := said.get(owners.get(place, place))) is not None:
            own = [
                score for score in scores.get(exchange.id, ()) if score.item.condition == exchange.condition
            ]
            # Several metrics tell of one break, in the same words.
            distinct = {score.item.reason: score for score in reversed(own) if score.item.reason}
            replies.append(ScoredReply(exchange, list(distinct.values()), anchor=""))
    return said


def _split(item: Item, replies: Sequence[ScoredReply]) -> BrokenConversation:
    index = next((index for index, reply in enumerate(replies) if reply.exchange.id == item.turn_id), 0)
    return BrokenConversation(item, replies[:index], replies[index], replies[index + 1 :])
