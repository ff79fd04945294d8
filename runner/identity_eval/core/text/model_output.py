"""Parses and cleans the text that models send."""

import json
from collections.abc import Iterator
from typing import Any

_MAX_JSON_STARTS = 200


def well_formed(text: str) -> str:
    """Return the text with unpaired surrogates replaced. JSON allows them, but UTF-8 cannot encode them."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield the outermost JSON objects in a text, even among prose and code fences.

    An object that has the same key twice is ambiguous, so it is yielded as an empty one.
    """

    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = {well_formed(k): well_formed(v) if isinstance(v, str) else v for k, v in pairs}
        return found if len(found) == len(pairs) else {}

    decoder = json.JSONDecoder(strict=False, object_pairs_hook=unambiguous)
    position = text.find("{")
    for _ in range(_MAX_JSON_STARTS):
        if position < 0:
            return
        try:
            found, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            end = position + 1
        else:
            yield found
        position = text.find("{", end)
