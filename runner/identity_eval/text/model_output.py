"""Taking apart the text that models send."""

import json
import re
from collections.abc import Iterator
from typing import Any

_THINK_OPEN = re.compile(r"<think>|^\s{0,9}<(?:thinking|reasoning)>", re.IGNORECASE)
_THINK_CLOSE = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_MAX_JSON_STARTS = 200


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which JSON allows and UTF-8 does not."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def split_reasoning(text: str) -> tuple[str, str]:
    """The answer, and the think blocks around it. A block that never closes leaves no answer."""
    *closed, rest = _THINK_CLOSE.split(text)
    said, thoughts = [], []
    for part in closed:
        # Some chat templates put the opening tag in the prompt, so that only the closing one arrives.
        *before, thought = _THINK_OPEN.split(part, maxsplit=1)
        said += before
        thoughts.append(thought)
    last, *unclosed = _THINK_OPEN.split(rest, maxsplit=1)
    return "" if unclosed else "".join([*said, last]).strip(), "\n".join([*thoughts, *unclosed]).strip()


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in a text, wherever they stand among prose and code fences.

    An object that gives one key two values is ambiguous, and comes back empty.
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
