"""Counts the tokens, cost and time of a cell's calls.

A cached call counts as it did when it was made, so a resumed run reports the same totals.
"""

import time

from pydantic import BaseModel, Field

# The runner reports usage as metrics under this name.
USAGE_METRICS = "usage"

_TOTALS = (
    "calls",
    "errors",
    "overflows",
    "blocked",
    "unusable",
    "tokens_in",
    "tokens_out",
    "tokens_cached",
    "cost_usd",
    "seconds",
)


def command_time() -> int:
    """Return the microseconds since 1970. A command marks the calls that it makes with its start time."""
    return time.time_ns() // 1000


class Usage(BaseModel):
    """Holds the totals for a set of calls. A total is None if it is unknown for any one call."""

    calls: int = 0
    errors: int = 0
    overflows: int = 0
    # Calls that a filter turned away before the model saw them.
    blocked: int = 0
    # Calls whose reply was empty, or held nothing to read for another reason.
    unusable: int = 0
    tokens_in: int | None = 0
    tokens_out: int | None = 0
    # The part of `tokens_in` that the provider said it read from its prefix cache.
    tokens_cached: int = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    # Settings that the provider does not take, and that were left out of the request.
    dropped: list[str] = Field(default_factory=list)
    # For each model that was asked for, the names under which the server answered.
    served: dict[str, list[str]] = Field(default_factory=dict)
    # The number of calls that each command made, by its `command_time`. Calls from older releases have no time.
    made_at: dict[int, int] = Field(default_factory=dict)

    @property
    def worth_retrying(self) -> bool:
        """Whether running again could help.

        An error or an empty reply may not come again, and a server's context window or an account's filter may
        have been changed.
        """
        # Older releases did not count blocked calls, but those took no tokens and no time.
        all_blocked = self.calls and self.tokens_in == 0 and not self.seconds
        return bool(self.errors or self.overflows or self.blocked or self.unusable or all_blocked)

    def add(self, other: "Usage") -> None:
        for name in _TOTALS:
            mine, theirs = getattr(self, name), getattr(other, name)
            # Rounded so that the order in which calls finish does not show in the total.
            setattr(self, name, None if mine is None or theirs is None else round(mine + theirs, 12))
        self.dropped = sorted({*self.dropped, *other.dropped})
        for when, calls in other.made_at.items():
            self.made_at[when] = self.made_at.get(when, 0) + calls
        for asked, names in other.served.items():
            self.note_served(asked, *names)

    def note_served(self, asked: str, *names: str) -> None:
        self.served[asked] = sorted({*self.served.get(asked, ()), *names})
