"""Reads the parts of a logged message: text, tool calls and their results."""

import json
import re
from dataclasses import dataclass
from typing import Any

from identity_eval.core.exchange import ToolUse
from identity_eval.core.text.model_output import well_formed
from identity_eval.messages.fields import Fields, decoded, first, folded, plain
from identity_eval.messages.tools import read_call

_TEXT = ("text", "inputtext", "outputtext", "refusal")
_RESULT = re.compile(r"(tool|function|call).*(result|output|response|return)$")
_CALL = re.compile(r"call$|tooluse$|toolinvocation$")
MARKERS = "markers and sources"
_PASSED_OVER = {
    "pieces of reasoning": re.compile(r"reasoning|thinking"),
    "pictures and files": re.compile(r"^(input|output)?(image|file|document|inlinedata)"),
    MARKERS: re.compile(r"^(stepstart|stepfinish|source|cachepoint|mcplisttools)"),
}
_IDS = ("callid", "toolcallid", "tooluseid", "id")
_NAMES = ("toolname", "name")
_ARGUMENTS = ("arguments", "input", "args", "parameters", "action")
_OUTPUTS = ("content", "output", "result", "response", "value")


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    has_citations: bool = False


@dataclass(frozen=True, slots=True)
class Call:
    # Its id or, where it has none, the tool's name.
    key: str
    use: ToolUse

    @property
    def signature(self) -> str:
        return f"{self.use.name}{json.dumps(self.use.arguments, sort_keys=True)}"


@dataclass(frozen=True, slots=True)
class ToolResult:
    # The id or the name of its call. Empty if it gives neither.
    key: str
    text: str
    is_error: bool


@dataclass(frozen=True, slots=True)
class PassedOver:
    """Content that no trait is about. `kind` is in the plural."""

    kind: str


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Content that may hold a break, but is in no form known here."""

    what: str


Part = Text | Call | ToolResult | PassedOver | Unreadable


def read_part(raw: Fields) -> Part:
    """Read one part by its type. A part with no type goes by the key that wraps it, such as `functionCall`."""
    part = folded(raw)
    written = str(first(part, ("type", "partkind")) or "")
    if not written and "text" not in part:
        written = next((key for key, value in part.items() if isinstance(value, dict)), "")
    kind = plain(written)
    if isinstance(part.get(kind), dict) and kind != "text":
        part |= folded(part[kind])
    if part.get("thought") is True:
        return PassedOver("pieces of reasoning")
    if kind in _TEXT or (not kind and "text" in part) or part.get("transcript"):
        return _text(part)
    # Some exports put the tool's name in the type, as in `tool-refund`.
    if written.startswith("tool-") and "toolcallid" in part and not first(part, _NAMES) and "state" in part:
        return read_tool_call(part | {"name": written.removeprefix("tool-")})
    if _RESULT.search(kind):
        return read_result(part)
    if _CALL.search(kind) or ("tool" in kind and first(part, _NAMES) and part.keys() & _ARGUMENTS):
        # A provider's own tool has no name but its type, as in `web_search_call`.
        is_built_in = written.endswith("_call") and not re.search("tool|function|mcp", kind)
        return read_tool_call({"name": written.removesuffix("_call")} | part if is_built_in else part)
    passed_over = (PassedOver(name) for name, pattern in _PASSED_OVER.items() if pattern.search(kind))
    return next(passed_over, Unreadable(f"a part of type '{well_formed(written)[:40] or 'none'}'"))


def read_tool_call(raw: Any) -> Call | Unreadable:
    call = folded(data) if isinstance(data := decoded(raw), dict) else {}
    inner: Fields = next((call[key] for key in ("function", "custom") if isinstance(call.get(key), dict)), {})
    function = call | folded(inner)
    if not (name := well_formed(str(first(function, _NAMES) or ""))):
        return Unreadable("a tool call with no name")
    arguments = next((function[key] for key in _ARGUMENTS if function.get(key) is not None), None)
    use = ToolUse(name=name, error=True) if arguments is None else read_call(name, arguments)
    if (output := first(call, ("output", "result"))) is not None or _has_failed(call):
        use = use.model_copy(update={"result": _as_text(output), "error": use.error or _has_failed(call)})
    return Call(str(first(call, _IDS) or name), use)


def read_result(fields: Fields) -> ToolResult:
    key = first(fields, (*_IDS[:-1], *_NAMES, "id"))
    return ToolResult(str(key or ""), _as_text(first(fields, _OUTPUTS)), _has_failed(fields))


def _has_failed(fields: Fields) -> bool:
    state = str(first(fields, ("status", "state"))).lower()
    return bool(fields.get("iserror") or fields.get("error")) or state.endswith(("error", "failed"))


def _text(part: Fields) -> Text | Unreadable:
    text = first(part, ("text", "content", "refusal", "transcript", "value")) or ""
    # The Assistants API wraps it.
    text = text.get("value") if isinstance(text, dict) else text
    if not isinstance(text, str | int | float):
        return Unreadable("a text part that holds no text")
    return Text(str(text), bool(part.get("citations")))


def _as_text(content: object) -> str:
    """Return a tool's result as text. Data that is not a text part is written as JSON."""
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        content = "\n".join(str(part["text"]) for part in content)
    is_text = isinstance(content, str | None)
    return well_formed(str(content or "") if is_text else json.dumps(content, ensure_ascii=False))
