"""One general search for the fewest things that still have an effect."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


async def shrink(things: Sequence[T], still_works: Callable[[Sequence[T]], Awaitable[bool]]) -> list[T]:
    """Remove large runs of things and then smaller ones, until no single thing can go. At least one stays."""
    kept, size = list(things), len(things) // 2
    while size and len(kept) > 1:
        before, start = len(kept), 0
        while start < len(kept):
            rest = kept[:start] + kept[start + size :]
            if rest and await still_works(rest):
                kept = rest
            else:
                start += size
        # One removal can make another possible, so the last pass is repeated until it removes nothing.
        size = 1 if size == 1 and len(kept) < before else min(size // 2, len(kept) // 2)
    return kept
