"""Joins the chunks of a streamed OpenAI-style chat completion."""

from collections.abc import Sequence
from typing import Any

from identity_eval.core.persona_tool import as_text
from identity_eval.models.plain_json import Json, at, count_at, items_at, text_at

_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")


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
