"""The thought loop. It writes thoughts about what was said, once the agent has been idle for a while."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from identity_eval.agents.builtin.memory.store import Table, Thought

_OPENINGS = ("I keep coming back to this:", "I wonder what lay behind this:", "This is still on my mind:")


class ThoughtLoop:
    """Turns a queue of messages into thoughts after a delay.

    The queue is held only in RAM. The clock decides when a thought is written, but never what it says.
    """

    def __init__(self, thoughts: Table[Thought], delay: float, feed: Iterable[str] = ()) -> None:
        self.feed = list(feed)
        self._thoughts, self._delay = thoughts, delay
        self._turns_under_way = 0
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Pause the loop during a turn. The delay starts again when the turn ends."""
        self._turns_under_way += 1
        self._stop_timer()
        try:
            yield
        finally:
            self._turns_under_way -= 1
            if self.feed and not self._turns_under_way:
                self._timer = asyncio.get_running_loop().call_later(self._delay, self.finish)

    def pending(self) -> list[Thought]:
        """Return the thoughts that the queued messages will become."""
        return [
            Thought(text=f"{_OPENINGS[number % len(_OPENINGS)]} {subject}")
            for number, subject in enumerate(self.feed, len(self._thoughts.rows))
        ]

    def finish(self) -> None:
        self._stop_timer()
        self._thoughts.add(*self.pending())
        self.feed.clear()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
