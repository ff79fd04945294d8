"""Reads the times in a log, and orders the messages of one record by them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile

from dateutil import parser

from identity_eval.messages.message import ASSISTANT, USER, Message

DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d{2}")
_HOURS_OF_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_ZONES = {name: hours * 3600 for name, hours in _HOURS_OF_ZONES.items()}


def seconds(text: str, day_first: bool) -> float:
    with suppress(ValueError):
        return float(text)
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        is_day_first = day_first and bool(DAY_AND_MONTH.search(text))
        time = parser.parse(
            text[:100], dayfirst=is_day_first, tzinfos=lambda name, offset: _ZONES.get(name, offset)
        )
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def oldest_first(messages: list[Message], times: Sequence[str]) -> list[Message]:
    """Turn one record's messages round if they are listed newest first."""
    with suppress(ValueError, OverflowError):
        readings = ([seconds(one, day_first) for one in times] for day_first in (False, True))
        for when in takewhile(lambda when: when != sorted(when), readings):
            if when == sorted(when, reverse=True):
                timed = list(zip(when, messages, strict=True))
                # The turns alone may run backwards, each with one time for the question and its reply.
                by_turn = (messages[0].role, messages[-1].role) == (USER, ASSISTANT)
                return [one for _, one in sorted(timed if by_turn else timed[::-1], key=lambda one: one[0])]
    return messages
