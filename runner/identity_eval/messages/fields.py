"""Finds a field in logged data, however its name is spelt."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

Fields = dict[str, Any]


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Return a name in lower case without separators, so that `toolCalls` and `tool_calls` are the same."""
    return re.sub(r"[\s_.-]", "", name.lower())


def folded(data: Fields) -> Fields:
    return {plain(key): value for key, value in data.items()}


def first(fields: Fields, names: Iterable[str]) -> Any:
    """Return the value of the first of these fields that is filled in, or None."""
    for name in names:
        if (value := fields.get(name)) is not None and value != "":
            return value
    return None


def decoded(value: Any) -> Any:
    """Return the list or object that a text holds as JSON, as exports often have it. Other values are unchanged."""
    if isinstance(value, str) and re.match(r'\s*(\{\s*"|\[\s*[\[{\]])', value):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
