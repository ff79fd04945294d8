"""Counts the calls whose answers came from an earlier command, through the cache or a run folder."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

from identity_eval.core.schema import Frozen
from identity_eval.core.usage import Usage

_MICROSECONDS = 1_000_000
_HOUR = 3600 * _MICROSECONDS


class ReusedCalls(Frozen):
    """Holds the number of one role's calls that were not made by this command, and their age."""

    calls: int
    # How many of them were stored with no time. A file's own time is no guide, since copying changes it.
    undated: int = 0
    # Of the oldest call that has a time: when it was made, in seconds since 1970, and its age at this command.
    oldest: int | None = None
    age_hours: int = 0


def reused_calls(by_role: Mapping[str, Usage], started_at: int) -> dict[str, ReusedCalls]:
    """Return the reused calls of each role that has any. `started_at` is this command's `command_time`."""
    reused = {}
    for role, usage in by_role.items():
        if calls := usage.calls - usage.made_at.get(started_at, 0):
            oldest = min(usage.made_at.keys() - {started_at}, default=None)
            reused[role] = ReusedCalls(
                calls=calls,
                undated=usage.calls - sum(usage.made_at.values()),
                oldest=oldest // _MICROSECONDS if oldest else None,
                age_hours=max(0, started_at - oldest) // _HOUR if oldest else 0,
            )
    return reused


def combined(cells: Iterable[Mapping[str, ReusedCalls]]) -> dict[str, ReusedCalls]:
    """Add up the reused calls of several cells, by role."""
    by_role: dict[str, list[ReusedCalls]] = {}
    for cell in cells:
        for role, part in cell.items():
            by_role.setdefault(role, []).append(part)
    return {
        role: ReusedCalls(
            calls=sum(part.calls for part in parts),
            undated=sum(part.undated for part in parts),
            oldest=min((part.oldest for part in parts if part.oldest), default=None),
            age_hours=max(part.age_hours for part in parts),
        )
        for role, parts in by_role.items()
    }


def reuse_sentence(by_role: Mapping[str, ReusedCalls]) -> str:
    """Say how many calls were reused and how old they are. Return an empty string if none was."""
    if not by_role:
        return ""
    parts = by_role.values()
    calls, undated = sum(part.calls for part in parts), sum(part.undated for part in parts)
    roles = ", ".join(f"{role} {part.calls:,}" for role, part in by_role.items())
    lead = f"{calls:,} call{'s' * (calls > 1)} came from the cache ({roles})"
    dated = [(part.oldest, part.age_hours) for part in parts if part.oldest]
    if not dated:
        return f"{lead}, of unknown age."
    oldest, hours = min(dated)
    age = f"{_age(timedelta(hours=hours))} old ({datetime.fromtimestamp(oldest, UTC):%Y-%m-%d %H:%M} UTC)"
    if undated:
        return f"{lead}: {undated:,} of unknown age, the rest up to {age}."
    return f"{lead}; the oldest is {age}."


def _age(age: timedelta) -> str:
    count, unit = (age.days, "day") if age.days else (age // timedelta(hours=1), "hour")
    return f"{count} {unit}{'s' * (count > 1)}" if count else "under an hour"
