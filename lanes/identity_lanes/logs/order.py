"""Puts the rows of each session in the order in which they happened."""

from collections.abc import Sequence
from itertools import pairwise

from identity_eval.core.errors import InputError
from identity_eval.messages.message import ASSISTANT, SYSTEM, USER
from identity_lanes.logs.rows import Row
from identity_lanes.logs.times import DAY_AND_MONTH, seconds


def in_order(sessions: Sequence[list[Row]], rows: Sequence[Row]) -> list[list[Row]]:
    """Sort each session. `rows` are those of the whole file, which may show how it writes dates."""
    dates = [found for row in rows if (found := DAY_AND_MONTH.search(row.time))]
    day_first = {int(one[1]) > 12 for one in dates if max(int(one[1]), int(one[3])) > 12}
    readings = [_sorted(sessions, one) for one in day_first or {False, bool(dates)}]
    for one, other in zip(readings[0], readings[-1], strict=True):
        if [row.label for row in one] != [row.label for row in other]:
            raise InputError(
                f"{one[0].label}: the order of this conversation depends on whether the day or the month comes "
                f"first in '{one[0].time[:40]}', which is ambiguous. Write times as in 2026-03-04 09:01"
            )
    return readings[0]


def _sorted(sessions: Sequence[list[Row]], day_first: bool) -> list[list[Row]]:
    times = [_times(own, day_first) for own in sessions]
    trend, starts = sum(map(_trend, times)), _trend([own[0] for own in times if any(own)])
    ordered = []
    for own, when in zip(sessions, times, strict=True):
        # Rows with the same time run in the same direction as the others.
        is_backwards = (_trend(when) or (trend if any(when) else 0)) < 0
        ends = own[0].history[-1].role, own[-1].history[-1].role
        is_backwards |= not _trend(when) and trend <= 0 and starts < 0 and ends == (ASSISTANT, USER)
        openings = {next((one.key for one in row.history if one.role != SYSTEM), None) for row in own}
        keys = {
            row.label: (time, row.depth, len(row.history) * (len(openings) == 1))
            for row, time in zip(own, when, strict=True)
        }
        ordered.append(sorted(own[::-1] if is_backwards else own, key=lambda row: keys[row.label]))
    return ordered


def _trend(times: Sequence[float]) -> int:
    return sum((later > earlier) - (later < earlier) for earlier, later in pairwise(times))


def _times(rows: Sequence[Row], day_first: bool) -> list[float]:
    """Return a number for each row's time. If any row has none, the file's order stands."""
    try:
        return [seconds(row.time, day_first) for row in rows]
    except (ValueError, OverflowError):
        for row in rows:
            row.is_undated = bool(row.time) and len(rows) > 1
        return [0] * len(rows)
