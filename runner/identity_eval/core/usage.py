"""What a cell's calls took. Cached calls count as they did when made, so a resumed run reports the same."""

from pydantic import BaseModel

# The runner reports usage as metrics under this name.
USAGE_METRICS = "usage"


class Usage(BaseModel):
    """A total is None once any call leaves its part unknown."""

    calls: int = 0
    errors: int = 0
    overflows: int = 0
    tokens_in: int | None = 0
    tokens_out: int | None = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    # Settings that the provider does not take, and that were left out of the request.
    dropped: list[str] = []

    @property
    def worth_retrying(self) -> bool:
        """An error may have passed, and a server's context window may have been raised."""
        return bool(self.errors or self.overflows)

    def add(self, other: "Usage") -> None:
        for name in ("calls", "errors", "overflows", "tokens_in", "tokens_out", "cost_usd", "seconds"):
            mine, theirs = getattr(self, name), getattr(other, name)
            # Rounded so that the order in which calls finish does not show in the total.
            setattr(self, name, None if mine is None or theirs is None else round(mine + theirs, 12))
        self.dropped = sorted({*self.dropped, *other.dropped})
