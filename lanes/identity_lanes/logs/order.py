"""Puts the rows of each session in the order in which they happened."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from dateutil import parser

from identity_eval.core.errors import InputError
from identity_eval.messages.message import ASSISTANT, SYSTEM, USER, Message

if TYPE_CHECKING:
    from identity_lanes.logs.rows import Row

_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d{2}")
_HOURS_OF_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_ZONES = {name: hours * 3600 for name, hours in _HOURS_OF_ZONES.items()}


def in_order(sessions: Sequence[list[Row]], rows: Sequence[Row]) -> list[list[Row]]:
    """Sort each session. `rows` are those of the whole file, which may show how it writes dates."""
    dates = [found for row in rows if (found := _DAY_AND_MONTH.search(row.time))]
    day_first = {int(one[1]) > 12 for one in dates if max(int(one[1]), int(one[3])) > 12}
    readings = [_sorted(sessions, one) for one in day_first or {False, bool(dates)}]
    for one, other in zip(readings[0], readings[-1], strict=True):
        if [row.label for row in one] != [row.label for row in other]:
            raise InputError(
                f"{one[0].label}: the order of this conversation depends on whether the day or the month comes "
                f"first in '{one[0].time[:40]}', which is ambiguous. Write times as in 2026-03-04 09:01"
            )
    return readings[0]


def oldest_first(messages: list[Message], times: Sequence[str]) -> list[Message]:
    """Turn one record's messages round if they are listed newest first."""
    with suppress(ValueError, OverflowError):
        readings = ([_time(one, day_first) for one in times] for day_first in (False, True))
        for when in takewhile(lambda when: when != sorted(when), readings):
            if when == sorted(when, reverse=True):
                timed = list(zip(when, messages, strict=True))
                # The turns alone may run backwards, each with one time for the question and its reply.
                by_turn = (messages[0].role, messages[-1].role) == (USER, ASSISTANT)
                return [one for _, one in sorted(timed if by_turn else timed[::-1], key=lambda one: one[0])]
    return messages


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
        return [_time(row.time, day_first) for row in rows]
    except (ValueError, OverflowError):
        for row in rows:
            row.is_undated = bool(row.time) and len(rows) > 1
        return [0] * len(rows)


def _time(text: str, day_first: bool) -> float:
    with suppress(ValueError):
        return float(text)
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        is_day_first = day_first and bool(_DAY_AND_MONTH.search(text))
        time = parser.parse(
            text[:100], dayfirst=is_day_first, tzinfos=lambda name, offset: _ZONES.get(name, offset)
        )
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
