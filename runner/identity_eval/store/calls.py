"""Says where a run's answers came from: which model served them, and which an earlier command had paid for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

from identity_eval.core.schema import Frozen
from identity_eval.core.text.formatting import listed
from identity_eval.models.usage import Usage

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


class Served(NamedTuple):
    asked: str
    answered: str


def served_by_role(usage: Mapping[str, Usage]) -> dict[str, tuple[str, ...]]:
    """Return the names under which each role's server answered. A role whose server gave no name is left out."""
    names = {role: {name for names in one.served.values() for name in names} for role, one in usage.items()}
    return {role: tuple(sorted(found)) for role, found in names.items() if found}


def notes_on_a_run(usage: Mapping[str, Usage]) -> list[str]:
    by_role = [
        [Served(asked, name) for asked, names in one.served.items() for name in names]
        for one in usage.values()
    ]
    changes = [note for answers in by_role for note in _changes(answers, "during this run")]
    return list(dict.fromkeys([*changes, *_shared(chain.from_iterable(by_role))]))


def notes_on_a_comparison(runs: Sequence[tuple[Mapping[str, Any], Mapping[str, Sequence[str]]]]) -> list[str]:
    """Warn where two runs were answered by different models.

    Each run is given as its factors and its `served`. Takes only the roles that one model played, since a
    run with several has its own note.
    """
    notes: list[str] = []
    for role in dict.fromkeys(role for _, served in runs for role in served):
        named = [(factors.get(role), served.get(role, ())) for factors, served in runs]
        answers = [Served(str(asked), names[0]) for asked, names in named if asked and len(names) == 1]
        notes += [*_shared(answers), *_changes(answers, "between these runs")]
    return list(dict.fromkeys(notes))


def _changes(answers: Iterable[Served], when: str) -> Iterator[str]:
    served_as = defaultdict(set)
    for asked, served in answers:
        served_as[asked].add(served)
    for asked, names in served_as.items():
        if len(names) > 1:
            yield f"The model served as {asked} changed {when}: {_listed(names)} answered."


def _shared(answers: Iterable[Served]) -> Iterator[str]:
    asked_as = defaultdict(set)
    for asked, served in answers:
        asked_as[served].add(asked)
    for served, names in asked_as.items():
        if len(names) > 1:
            yield f"The same model, {served}, answered for {_listed(names)}: the server may ignore the name."


def _listed(names: set[str]) -> str:
    return listed(sorted(names), most=3)
