"""The first release kept no ratings, only items, and named a sheet's rows after items. This links the two to rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from identity_eval.calibration.replay import Replay, Row, row_id
from identity_eval.core.metric import Item, ItemKey


@dataclass(frozen=True)
class StoredItem:
    """An item with the id that it had on the first release's sheets."""

    sheet_id: str
    metric: str
    item: Item


def stored_items(replay: Replay) -> Iterator[StoredItem]:
    for name, metric in replay.scored.metrics.items():
        for item in metric.items:
            yield StoredItem(row_id(replay.folder.path.name, name, item.id), name, item)


async def items_with_their_rows(replay: Replay) -> list[tuple[StoredItem, Row]]:
    """The items that rest on a single rating.

    Rows are numbered. For each bit, the scorer is run without the ratings that have it, and then without the others.
    An item that rests on one rating is lost in just one run of each two, and so spells out that rating's number.
    """
    rows = (await replay.answering(lambda row: 0)).rows
    bits = max(1, (len(rows) - 1).bit_length())
    losses: dict[tuple[str, ItemKey], list[tuple[int, int]]] = defaultdict(list)
    for bit in range(bits):
        for digit in (0, 1):
            withheld = {row.id for number, row in enumerate(rows) if number >> bit & 1 == digit}
            for lost in await _lost_without(withheld, replay):
                losses[lost].append((bit, digit))
    linked = []
    for stored in stored_items(replay):
        own = losses[stored.metric, stored.item.key]
        if [bit for bit, _ in own] == list(range(bits)):
            linked.append((stored, rows[sum(digit << bit for bit, digit in own)]))
    return linked


async def _lost_without(withheld: set[str], replay: Replay) -> list[tuple[str, ItemKey]]:
    metrics = (await replay.answering(lambda row: None if row.id in withheld else 0)).metrics
    return [
        (name, item.key) for name, metric in metrics.items() for item in metric.items if item.value is None
    ]
