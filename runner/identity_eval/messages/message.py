"""Reads one logged message, in any of the common formats, into one form."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from identity_eval.core.errors import InputError
from identity_eval.core.text.model_output import well_formed
from identity_eval.messages.fields import Fields, decoded, first, folded, plain
from identity_eval.messages.parts import (
    Call,
    Part,
    PassedOver,
    Text,
    ToolResult,
    Unreadable,
    read_part,
    read_result,
    read_tool_call,
)

USER, ASSISTANT, TOOL, SYSTEM = "user", "assistant", "tool", "system"
ROLE_KEYS = ("role", "from", "speaker", "sender", "author")
CONTENT_KEYS = ("content", "parts", "value", "text", "message", "refusal")

_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), USER),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "agent"), ASSISTANT),
    **dict.fromkeys(("tool", "function", "observation", "functionresponse", "toolresult"), TOOL),
    **dict.fromkeys(("system", "developer"), SYSTEM),
}
_CALLS_KEY = re.compile(r"(tool|function)(call|use|invocation)s?$")


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    text: str = ""
    # All its parts that are not text.
    parts: tuple[Part, ...] = ()

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def key(self) -> tuple[object, ...]:
        """What a copy of this message in another row has in common with it."""
        if not self.parts:
            return self.role, self.text.strip()
        unreadable = (part for part in self.parts if isinstance(part, Unreadable))
        return self.role, self.text.strip(), *(call.signature for call in self.calls), *unreadable


def read_message(raw: Any, place: str, default_role: str = "") -> Message:
    """Read a message, or an item that stands among messages, such as a tool call."""
    if not isinstance(raw, dict):
        raise InputError(f"{place}: expected an object or text, not {type(raw).__name__}")
    if len(raw) == 2 and raw.get("role") in (USER, ASSISTANT) and isinstance(raw.get("content"), str):
        return Message(_ROLES[raw["role"]], well_formed(raw["content"]))
    fields = _unwrapped(folded(raw))
    written = _role_of(fields)
    if not written and fields.get("type") not in (None, "message"):
        part = read_part(raw)
        return _message(TOOL if isinstance(part, ToolResult | PassedOver) else ASSISTANT, [part])
    if _CALLS_KEY.fullmatch(written):
        calls = decoded(first(fields, CONTENT_KEYS))
        return _message(ASSISTANT, list(map(read_tool_call, calls if isinstance(calls, list) else [calls])))
    role = _ROLES.get(written or default_role)
    if role is None:
        found = f"'{written[:40]}'" if written else f"missing among its keys ({', '.join(raw)[:200]})"
        raise InputError(
            f"{place}: its role must be user, assistant, system or tool, but is {found}. "
            "lane.messages can rename it; see docs/logs.md"
        )
    if role == SYSTEM:
        return Message(SYSTEM)
    if role == TOOL:
        return Message(TOOL, "", _results(fields))
    parts = list(_content(fields, place))
    if role == ASSISTANT:
        parts = _with_calls_beside(parts, fields)
        if not parts and not fields.keys() & CONTENT_KEYS:
            parts = [Unreadable(f"a message with only the keys {well_formed(', '.join(raw))[:80]}")]
    return _message(role, parts)


def is_message(data: Any) -> bool:
    """Say whether the data names who speaks, or is a tool's call or result."""
    if not isinstance(data, dict):
        return False
    fields = _unwrapped(folded(data))
    return bool(_role_of(fields)) or ("type" in fields and isinstance(read_part(data), Call | ToolResult))


def _unwrapped(fields: Fields) -> Fields:
    """Open a message that a serialiser has wrapped, as LangChain's does."""
    for key in ("kwargs", "data", "message"):
        if isinstance(inner := fields.get(key), dict) and inner.keys() & {"content", "tool_calls"}:
            path = fields.get("id")
            named = {"type": path[-1]} if isinstance(path, list) and path else {}
            return {name: value for name, value in fields.items() if name != key} | named | folded(inner)
    return fields


def _role_of(fields: Fields) -> str:
    role = first(fields, ROLE_KEYS)
    if role := role.get("role") if isinstance(role, dict) else role:
        return plain(str(role))
    kind = plain(str(fields.get("type"))).removesuffix("chunk").removesuffix("message")
    return kind if kind in _ROLES and "content" in fields else ""


def _content(fields: Fields, place: str) -> Iterator[Part]:
    # Where a message has both, `content` repeats only the text of `parts`.
    content: Any = next((fields[key] for key in ("parts", *CONTENT_KEYS) if fields.get(key)), [])
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, str | dict):
            raise InputError(f"{place}: expected an object or text, not {type(part).__name__}")
        yield Text(part) if isinstance(part, str) else read_part(part)
    if isinstance(audio := fields.get("audio"), dict) and not content:
        yield read_part({"type": "audio", **audio})


def _with_calls_beside(parts: list[Part], fields: Fields) -> list[Part]:
    """Add the calls that stand beside the content. Some exports give a call in several places."""
    extra = fields.get("additionalkwargs")
    for source in (fields, folded(extra) if isinstance(extra, dict) else {}):
        for value in (decoded(value) for key, value in source.items() if _holds_calls(key, value)):
            calls = [read_tool_call(one) for one in (value if isinstance(value, list) else [value])]
            known = {call.signature for call in calls if isinstance(call, Call)}
            parts = [part for part in parts if not (isinstance(part, Call) and part.signature in known)]
            parts += calls
    return parts


def _holds_calls(key: str, value: Any) -> bool:
    """Say whether a message's field holds calls. Under `tools`, entries with no arguments only describe tools."""
    if key == "tools" and isinstance(value, list):
        return any(isinstance(one, dict) and "arguments" in one for one in value)
    return bool(value and _CALLS_KEY.search(key))


def _results(fields: Fields) -> tuple[Part, ...]:
    content = first(fields, CONTENT_KEYS)
    parts = [read_part(one) for one in content if isinstance(one, dict)] if isinstance(content, list) else []
    return tuple(part for part in parts if isinstance(part, ToolResult)) or (read_result(fields),)


def _message(role: str, parts: Sequence[Part]) -> Message:
    others = tuple(part for part in parts if not isinstance(part, Text))
    if role == USER and others and len(others) == len(parts) and isinstance(others[0], ToolResult):
        role = TOOL
    return Message(role, well_formed(_joined(parts, role)), others)


def _joined(parts: Sequence[Part], role: str) -> str:
    """Put each text part on its own line, unless the agent's sentence runs on, as it does around a citation."""
    is_cited = any(isinstance(part, Text) and part.has_citations for part in parts)
    text, follows_text = "", False
    for part in parts:
        if isinstance(part, Text) and part.text:
            runs_on = is_cited or text.endswith(" ") or part.text[0] in " ,.;:!?)"
            text += "\n" if text and not (role == ASSISTANT and follows_text and runs_on) else ""
            text += part.text
        follows_text = isinstance(part, Text)
    return text
