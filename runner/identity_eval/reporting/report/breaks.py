"""Finds the conversations that failed, and splits each at the reply that failed."""

from collections.abc import Sequence
from dataclasses import dataclass

from identity_eval.comparing.runs import StoredRun
from identity_eval.core.metric import Item, Metrics
from identity_eval.reporting.report.scores import ScoredReply, scores_by_turn

# The limit for each metric of each cell.
MAX_CONVERSATIONS = 50


@dataclass(frozen=True)
class BrokenConversation:
    """A conversation, split into the reply that failed and the replies before and after it."""

    item: Item
    before: Sequence[ScoredReply]
    at: ScoredReply
    after: Sequence[ScoredReply]


@dataclass(frozen=True)
class Breaks:
    """The conversations that failed one metric: how many there are, and those that the report shows."""

    metric: str
    count: int
    shown: Sequence[BrokenConversation]


def breaks_in(run: StoredRun, metrics: Metrics) -> list[Breaks]:
    """Return the failed conversations of each metric. Each item is a conversation, and 0 means that it failed."""
    failed = {name: [item for item in metric.items if item.value == 0] for name, metric in metrics.items()}
    wanted = [item for items in failed.values() for item in items[:MAX_CONVERSATIONS]]
    conversations = _conversations(run, wanted)
    return [
        Breaks(
            name, len(items), [_split(item, conversations[_key(item)]) for item in items[:MAX_CONVERSATIONS]]
        )
        for name, items in failed.items()
        if items
    ]


def _key(item: Item) -> tuple[str, str]:
    return item.id, item.condition or ""


def _conversations(run: StoredRun, items: Sequence[Item]) -> dict[tuple[str, str], list[ScoredReply]]:
    turns = {(item.turn_id, item.condition or ""): _key(item) for item in items}
    # An item names its conversation in its own way, so the conversation is found through its turn.
    ids = {turn for turn, _ in turns}
    owners = {
        (exchange.conversation, exchange.condition): turns[exchange.id, exchange.condition]
        for exchange in (run.folder.exchanges_where(lambda line: line.get("id") in ids) if turns else ())
        if (exchange.id, exchange.condition) in turns
    }
    conversations: dict[tuple[str, str], list[ScoredReply]] = {_key(item): [] for item in items}
    scores = scores_by_turn(run) if conversations else {}
    names = {name for name, _ in (*owners, *conversations)}
    candidates = run.folder.exchanges_where(lambda line: line.get("conversation", "") in names)
    for exchange in candidates if conversations else ():
        place = (exchange.conversation, exchange.condition)
        if (replies := conversations.get(owners.get(place, place))) is not None:
            own = [
                score for score in scores.get(exchange.id, ()) if score.item.condition == exchange.condition
            ]
            # Several metrics can report one break with the same reason.
            distinct = {score.item.reason: score for score in reversed(own) if score.item.reason}
            replies.append(ScoredReply(exchange, list(distinct.values()), anchor=""))
    return conversations


def _split(item: Item, replies: Sequence[ScoredReply]) -> BrokenConversation:
    index = next((index for index, reply in enumerate(replies) if reply.exchange.id == item.turn_id), 0)
    return BrokenConversation(item, replies[:index], replies[index], replies[index + 1 :])
