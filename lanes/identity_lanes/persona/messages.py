"""Conversations in OpenAI's messages format, as real exports have them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from identity_eval.api import InputError, ScriptFile, json_lines, split_reasoning, well_formed

_SPEAKERS = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
}
_SILENT = ("system", "developer", "tool", "function")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_CALL_PARTS = ("tool_use", "tool_call", "function_call")


@dataclass(frozen=True)
class Conversation:
    id: str
    # What the user had said since the reply before, and the reply.
    turns: list[tuple[str, str]]


def read_conversations(file: ScriptFile, greeting: str) -> Iterator[Conversation]:
    """One a line. It goes by its `id` if that is its alone so far, and otherwise by its line."""
    taken = set()
    for line, raw in json_lines(file.text, file.path):
        where = f"{file.path}, line {line}"
        record = _folded(raw, where)
        if not isinstance(record.get("messages"), list):
            raise InputError(f'{where}: expected {{"messages": [...]}}, one conversation a line')
        name = str(record["id"])[:100] if isinstance(record.get("id"), str | int) else ""
        name = name if name and name not in taken else f"{name} line {line}".strip()
        taken.add(name)
        yield Conversation(name, list(_turns(record["messages"], greeting, where)))


def _turns(messages: list[Any], greeting: str, where: str) -> Iterator[tuple[str, str]]:
    asked: list[str] = []
    opening = True
    for number, raw in enumerate(messages, start=1):
        place = f"{where}, message {number}"
        message = _folded(raw, place)
        role = str(message.get("role")).strip().lower()
        if role in _SILENT:
            continue
        if role not in _SPEAKERS:
            raise InputError(f"{place}: its role must be one of user, assistant, {', '.join(_SILENT)}")
        parts = _parts(message, place)
        text = well_formed("\n".join(filter(None, map(_text, parts))))
        is_greeting = opening and bool(greeting) and text.strip() == greeting.strip()
        opening = False
        if _SPEAKERS[role] == "user":
            asked.append(text)
        elif not is_greeting and (text.strip() or not _calls_tools(message, parts)):
            answer, _reasoning = split_reasoning(text)
            yield "\n\n".join(filter(None, asked)), answer
            asked = []


def _parts(message: dict[str, Any], place: str) -> list[dict[str, Any]]:
    content = message.get("content") or message.get("refusal") or []
    listed = content if isinstance(content, list) else [content]
    return [
        {"type": "text", "text": part} if isinstance(part, str) else _folded(part, place) for part in listed
    ]


def _text(part: dict[str, Any]) -> str:
    """Nothing for a picture, a sound or the model's reasoning."""
    if part.get("type", "text") not in _TEXT_PARTS:
        return ""
    text = part.get("text") or part.get("refusal") or ""
    # The Assistants API wraps it.
    return str(text.get("value", "") if isinstance(text, dict) else text)


def _calls_tools(message: dict[str, Any], parts: list[dict[str, Any]]) -> bool:
    in_parts = any(part.get("type") in _CALL_PARTS for part in parts)
    return in_parts or bool(message.get("tool_calls") or message.get("function_call"))


def _folded(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected an object or text, not {type(value).__name__}")
    return {key.lower(): inner for key, inner in value.items()}
