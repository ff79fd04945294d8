"""Splits a streamed answer into its events, and joins the chunks of an OpenAI-style chat completion."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from identity_eval.models.plain_json import Json, at, count_at, items_at, parsed, text_at
from identity_eval.personas.tools import as_text

# The kind of stream that each media type stands for.
STREAM_KINDS = {
    "text/event-stream": "sse",
    "application/x-ndjson": "jsonl",
    "application/ndjson": "jsonl",
    "application/jsonl": "jsonl",
}
# Not `splitlines`, which also splits at characters that JSON allows inside a string.
_LINE_BREAK = re.compile(r"\r\n|\r|\n")

_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")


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


def finish_reason(chunks: Sequence[Any]) -> str:
    """Return why the completion ended, or an empty text if no chunk says."""
    reasons = (text_at(chunk, "choices", 0, "finish_reason") for chunk in reversed(chunks))
    return next(filter(None, reasons), "")


def as_completion(chunks: Sequence[Any]) -> Json | None:
    """Return the completion as it would have come without streaming, or None if these are not its chunks."""
    deltas = [delta for chunk in chunks if isinstance(delta := at(chunk, "choices", 0, "delta"), dict)]
    if not deltas:
        return None
    calls: list[dict[str, str]] = []
    by_index: dict[int, dict[str, str]] = {}
    for piece in (piece for delta in deltas for piece in items_at(delta, "tool_calls")):
        index, id_, name = count_at(piece, "index"), text_at(piece, "id"), text_at(piece, "function", "name")
        call = by_index.get(index)
        # Some servers give every call the same index, so a name with another id also begins a new call.
        if call is None or (name and call["name"] and (not id_ or id_ != call["id"])):
            call = by_index[index] = {"id": id_, "name": "", "arguments": ""}
            calls.append(call)
        arguments = at(piece, "function", "arguments")
        call["name"] = name or call["name"]
        call["arguments"] += "" if arguments is None else as_text(arguments)
    message = {key: "".join(text_at(delta, key) for delta in deltas) for key in _TEXTS}
    tools = {"tool_calls": [{"function": call} for call in calls]}
    return {"choices": [{"message": message | tools, "finish_reason": finish_reason(chunks) or "stop"}]}
