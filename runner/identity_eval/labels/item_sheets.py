"""Reads the runs and labelling sheets of release 0.1.0.

That release stored a scorer's items but not the judge's ratings, and its sheets had a row for each item. A sheet
now has a row for each rating. This module finds out which item belongs to which row.
"""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from identity_eval.core.item import Item, ItemKey, Rating
from identity_eval.core.metric import Metrics
from identity_eval.core.schema import digest

# The texts that the judge was shown, by the id of the row.
Rows = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class ItemSheet:
    """One scorer's stored items, under the ids that they had on a sheet of release 0.1.0."""

    run_name: str
    metrics: Metrics
    # Runs the scorer again. The rows with the given ids get no rating, and all others get 0.
    replay_without: Callable[[Collection[str]], Awaitable[tuple[Rows, Metrics]]]

    def ratings_by_old_id(self) -> dict[str, Rating]:
        """Return each item's score as a rating."""
        return {old_id: Rating(item.value, item.reason) for old_id, _, item in self._items}

    async def ratings_by_row_id(self) -> dict[str, Rating]:
        """Recover the ratings of a run that stored only items."""
        by_old_id = self.ratings_by_old_id()
        rows, _ = await self.replay_without(())
        ratings: dict[str, Rating] = {}
        for old_id, row_id in await self._link_items_to_rows(list(rows)):
            ratings.setdefault(row_id, by_old_id[old_id])
        return ratings

    async def match(self, sheet: Mapping[str, str]) -> dict[str, str]:
        """Return the old id of each row that is on an old sheet. `sheet` gives that sheet's texts by id.

        Old ids do not depend on the reply, so another run in a folder of the same name has the same ids. For that
        reason, nothing matches unless all the texts agree.
        """
        if not any(old_id in sheet for old_id, _, _ in self._items):
            return {}
        rows, _ = await self.replay_without(())
        links = [link for link in await self._link_items_to_rows(list(rows)) if link[0] in sheet]
        if not all(_same_text(sheet[old_id], rows[row_id]) for old_id, row_id in links):
            return {}
        return {row_id: old_id for old_id, row_id in links}

    @cached_property
    def _items(self) -> list[tuple[str, str, Item]]:
        """Each item, after its old id and the name of its metric."""
        return [
            (f"text-{digest(self.run_name, name, item.id)[:12]}", name, item)
            for name, metric in self.metrics.items()
            for item in metric.items
        ]

    async def _link_items_to_rows(self, row_ids: list[str]) -> list[tuple[str, str]]:
        """Return the old id and the row id of each item that depends on exactly one rating.

        The rows are numbered. For each bit of that number, the scorer runs twice: without the ratings whose bit is
        0, and without those whose bit is 1. An item that depends on one rating is unscored in exactly one run of
        each pair, and those runs give the bits of its row's number.
        """
        bits = max(1, (len(row_ids) - 1).bit_length())
        unscored_in: dict[tuple[str, ItemKey], list[tuple[int, int]]] = defaultdict(list)
        for bit in range(bits):
            for digit in (0, 1):
                withheld = {row_id for number, row_id in enumerate(row_ids) if number >> bit & 1 == digit}
                for key in await self._unscored_without(withheld):
                    unscored_in[key].append((bit, digit))
        links = []
        for old_id, metric, item in self._items:
            runs = unscored_in[metric, item.key]
            if [bit for bit, _ in runs] == list(range(bits)):
                links.append((old_id, row_ids[sum(digit << bit for bit, digit in runs)]))
        return links

    async def _unscored_without(self, withheld: Collection[str]) -> list[tuple[str, ItemKey]]:
        _, metrics = await self.replay_without(withheld)
        return [
            (name, item.key)
            for name, metric in metrics.items()
            for item in metric.items
            if item.value is None
        ]


def _same_text(on_sheet: str, quoted: Mapping[str, str]) -> bool:
    """Compare the texts loosely, because names were hidden and a spreadsheet may have changed spaces and accents."""
    *_, rated = quoted.values()
    return _words(on_sheet) - {"name"} <= _words(rated)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))
