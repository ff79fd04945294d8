"""Reads values from a server's JSON, in which any part may be missing or have another type."""

import json
from typing import Any

Json = dict[str, Any]


def parsed(text: str) -> object:
    """Parse the text as JSON. If it is not JSON, return the text itself."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def at(value: Any, *path: str | int) -> Any:
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def items_at(value: object, *path: str | int) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def text_at(value: object, *path: str | int) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def count_at(value: object, *path: str | int) -> int:
    found = at(value, *path)
    return int(found) if isinstance(found, int | float) and 0 < found < 2**53 else 0
