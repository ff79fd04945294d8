"""Splits a streamed answer into its events."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from identity_eval.models.plain_json import parsed

# The kind of stream that each media type stands for.
STREAM_KINDS = {
    "text/event-stream": "sse",
    "application/x-ndjson": "jsonl",
    "application/ndjson": "jsonl",
    "application/jsonl": "jsonl",
}
# Not `splitlines`, which also splits at characters that JSON allows inside a string.
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class Stream:
    """Holds a stream's events."""

    # As JMESPath sees them.
    events: list[Any]
    # What each event carries: its JSON, or else its text.
    data: list[Any]
    # Whether an event that should be JSON is not.
    is_damaged: bool


def read_stream(text: str, kind: str) -> Stream:
    """Read server-sent events, each as `{event, data, text}`, or JSON lines, each as it is."""
    lines = _LINE_BREAK.split(text)
    if kind == "jsonl":
        lines = [line for line in lines if line.strip()]
        data = [parsed(line) for line in lines]
        return Stream(data, data, any(one == line != "[DONE]" for one, line in zip(data, lines, strict=True)))
    events = [{"event": name, "data": parsed(said), "text": said} for name, said in _server_sent(lines)]
    data = [event["data"] for event in events]
    is_json = any(isinstance(one, dict) for one in data)
    return Stream(events, data, is_json and any(isinstance(one, str) and one.startswith("{") for one in data))


def _server_sent(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each event's name and text."""
    name, data = "", list[str]()
    for line in [*lines, ""]:
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif not line:
            if name or data:
                yield name or "message", "\n".join(data)
            name, data = "", []
