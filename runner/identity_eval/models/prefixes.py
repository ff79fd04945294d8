"""Sends the first call with a shared prompt prefix ahead of the others, so that they find it in the
provider's cache.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from identity_eval.models.types import Completion

# A prefix is cached once the reply has begun, so a slow reply need not be waited out.
LONGEST_HOLD_SECONDS = 10
# Providers forget a prefix five minutes after its last use.
_KEPT_SECONDS = 280
# On the low side, since a wait for nothing costs less than a miss.
_CHARACTERS_A_TOKEN = 3


class PrefixTracker:
    """Tracks the prompt prefixes sent to one model.

    A call waits only if the model is known to cache a prefix as short as its own.
    """

    def __init__(self, shortest_cached: int | None) -> None:
        self._shortest: float = shortest_cached or float("inf")
        # Both by the hash of the prefix.
        self._being_read: dict[int, asyncio.Event] = {}
        self._last_used: dict[int, float] = {}

    def should_wait(self, prefix: str) -> bool:
        return hash(prefix) in self._being_read and len(prefix) >= self._shortest * _CHARACTERS_A_TOKEN

    async def wait(self, prefix: str) -> None:
        if read := self._being_read.get(hash(prefix)):
            with suppress(TimeoutError):
                await asyncio.wait_for(read.wait(), LONGEST_HOLD_SECONDS)
            self._release(hash(prefix))

    @contextmanager
    def sending(self, prefix: str) -> Iterator[None]:
        """Mark a prefix as being sent, and release the calls that wait for it when the block ends.

        They are released even if this call fails. Otherwise a failing server would get them one at a time.
        """
        key = hash(prefix)
        is_cold = time.monotonic() - self._last_used.get(key, float("-inf")) > _KEPT_SECONDS
        self._last_used[key] = time.monotonic()
        if is_cold:
            self._being_read.setdefault(key, asyncio.Event())
        try:
            yield
        finally:
            self._release(key)

    def learn_from(self, completion: Completion) -> None:
        if tokens := completion.tokens_cached + completion.tokens_written:
            # The server's own minimum is somewhere below what it did cache.
            self._shortest = min(self._shortest, tokens / 2)

    def _release(self, key: int) -> None:
        if read := self._being_read.pop(key, None):
            read.set()
