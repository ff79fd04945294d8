"""A judge's answer to one question."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rating:
    """A value of None is unscored, and `reason` then says why."""

    value: float | None
    reason: str
