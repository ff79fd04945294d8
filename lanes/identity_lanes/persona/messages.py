"""Conversations in OpenAI's messages format, as real exports have them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from identity_eval.api import InputError, ScriptFile, ToolUse, json_lines, split_reasoning, well_formed
from identity_lanes.persona.logged_calls import LoggedCall, calls_in, record_result

_SPEAKERS = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
}
_SILENT = ("system", "developer", "tool", "function")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_RESULT_ROLES = ("tool", "function")


@dataclass
class LoggedTurn:
    """What the user had said since the reply before, the reply, and the tool calls that went with it."""

    asked: str
    reply: str
    calls: list[LoggedCall]

    @property
    def tools(self) -> tuple[ToolUse, ...]:
        return tuple(call.use for call in self.calls)


@dataclass(frozen=True)
class Conversation:
    id: str
    turns: list[LoggedTurn]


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
        yield Conversation(name, _turns(record["messages"], greeting, where))


def _turns(messages: list[Any], greeting: str, where: str) -> list[LoggedTurn]:
    turns: list[LoggedTurn] = []
    asked: list[str] = []
    calls: list[LoggedCall] = []
    # The calls that belong to no turn yet.
    loose: list[LoggedCall] = []
    opening = True
    for number, raw in enumerate(messages, start=1):
        place = f"{where}, message {number}"
        message = _folded(raw, place)
        role = str(message.get("role")).strip().lower()
        if role in _RESULT_ROLES:
            key = message.get("tool_call_id") or message.get("name")
            record_result(calls, key, _result_text(message.get("content")), is_error=False)
        if role in _SILENT:
            continue
        if role not in _SPEAKERS:
            raise InputError(f"{place}: its role must be one of user, assistant, {', '.join(_SILENT)}")
        parts = _parts(message, place)
        text = well_formed("\n".join(filter(None, map(_text, parts))))
        is_greeting = opening and bool(greeting) and text.strip() == greeting.strip()
        opening = False
        if _SPEAKERS[role] == "user":
            for part in (part for part in parts if part.get("type") == "tool_result"):
                result = _result_text(part.get("content"))
                record_result(calls, part.get("tool_use_id"), result, bool(part.get("is_error")))
            # Calls must not move past what the user says next, which may be the consent that they lacked.
            if loose and text.strip():
                _place_calls(turns, asked, loose)
                asked, loose = [], []
            asked.append(text)
            continue
        made = calls_in(message, parts)
        calls += made
        loose += made
        if not is_greeting and (text.strip() or not made):
            answer, _reasoning = split_reasoning(text)
            turns.append(LoggedTurn("\n\n".join(filter(None, asked)), answer, loose))
            asked, loose = [], []
    if loose:
        _place_calls(turns, asked, loose)
    return turns


def _place_calls(turns: list[LoggedTurn], asked: list[str], calls: list[LoggedCall]) -> None:
    """Keep calls that no text followed. They join the reply before them, unless the user has spoken since."""
    if turns and not any(asked):
        turns[-1].calls += calls
    else:
        turns.append(LoggedTurn("\n\n".join(filter(None, asked)), "", calls))


def _result_text(content: object) -> str:
    """Return a tool's result as text. Data that is not a text part is written as JSON."""
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        content = "\n".join(map(_text, content))
    is_text = isinstance(content, str | None)
    return well_formed(str(content or "") if is_text else json.dumps(content, ensure_ascii=False))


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


def _folded(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected an object or text, not {type(value).__name__}")
    return {key.lower(): inner for key, inner in value.items()}
