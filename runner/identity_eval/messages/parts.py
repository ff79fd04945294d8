"""Reads the parts of a message. Each is read, or is skipped by name, or becomes a failure that names it."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any

from identity_eval.core.exchange import Failure, ToolUse
from identity_eval.core.text.model_output import well_formed
from identity_eval.messages.message import (
    NAMELESS_CALL,
    STEP,
    Call,
    Fields,
    Mention,
    Part,
    Skipped,
    Text,
    ToolResult,
    as_list,
    decoded,
    first,
    folded,
    plain,
    text_of,
    unread,
)
from identity_eval.messages.tools import read_call
from identity_eval.personas.tools import as_text

_IDS = ("callid", "toolcallid", "tooluseid", "id")
_USUAL_ARGUMENTS = ("arguments", "input", "args", "toolinput", "toolargs")
_ARGUMENTS = (*_USUAL_ARGUMENTS, "parameters", "action", "operation", "rawinput")
_FLAGS, _STATES = ("iserror", "error", "errortext", "errortype"), ("status", "state", "level")
_OUTCOMES = {*_FLAGS, *_STATES, "success", "output", "result", "response"}
_FAILED = re.compile(r"error|fail|denied|reject|cancel|incomplete|'code': 2", re.IGNORECASE)
# Fields that describe a message or a run, and that no user is shown as the agent's words.
_ABOUT_IT = re.compile(
    r"meta|usage|logprob|annotation|citation|provider|reason|think|thought|signature|feedback|rating|expected"
    r"|reference|swipe|filter|safety|(token|source|context|config|comment|note|label|prompt|instruction|system"
    r"|attachment|image|time|timestamp|date|name|model|agent|edat|tag|error|tool)s?$"
)
_BETWEEN_WORDS = re.compile(r"[^\W\d_],? [^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]{2}")
_NOT_MADE = re.compile(r"expect|reference|example|available")


def read_part(raw: Any) -> Iterator[Part]:
    part = folded(raw)
    written = text_of(part, "type")
    if not isinstance(raw, dict):
        kind = type(raw).__name__
        yield Text(raw) if isinstance(raw, str) else unread(f"content that is not text ({kind})")
    elif part.get("thought") is True:
        yield _reasoning(part)
    elif not written:
        yield from _gemini_or_bedrock(part)
    elif written.startswith("tool-") and part.keys() >= {"toolcallid", "state"}:
        # The Vercel AI SDK puts the tool's name in the type.
        yield read_tool_call({"name": written.removeprefix("tool-")} | part)
    elif reader := reader_of(written):
        # Some wrap their fields under the type's own name.
        yield reader(part | folded(part.get(plain(written))))
        if reader is _text:
            yield from mentions(part, ("text", "content"))
            if part.get("state") == "streaming":
                yield Failure(reason="truncated", detail="text that was still being streamed")
    else:
        is_a_call = "tool" in plain(written) and _is_a_call(part)
        yield read_tool_call(part) if is_a_call else unread(f"a part of type '{written[:40]}'")


def _gemini_or_bedrock(part: Fields) -> Iterator[Part]:
    """Read a part with no type, whose keys say what it holds. A dump gives all the other keys as null."""
    for key, value in part.items():
        if key == "functioncall" and value:
            yield read_tool_call(folded(value) | {"args": folded(value).get("args") or {}})
        elif key == "citationscontent" and value:
            yield Text(_result_text(folded(value).get("content")), has_citations=True)
        elif value and (reader := reader_of(key)):
            yield reader(folded(value) if isinstance(value, dict) else part)
        elif value:
            yield from other_fields({key: value}) if part.get("text") else [_left_over(key)]


def read_tool_call(raw: Any, is_echo: bool = False) -> Call | Failure:
    call = folded(decoded(raw))
    function = call | folded(first(call, "function", "custom", "payload"))
    name = text_of(function, "toolname", "name", "tool")
    if not (name or (is_echo and first(call, *_IDS))):
        return NAMELESS_CALL
    # LangChain leaves the input of a streamed Anthropic block empty, beside the JSON that arrived.
    arguments = function.get("partialjson") or next(
        (function[key] for key in _ARGUMENTS if function.get(key) is not None), None
    )
    use = ToolUse(name=name, has_arguments=False) if arguments is None else read_call(name, arguments)
    result = _result(call) if call.keys() & _OUTCOMES else None
    outcome: Fields = {"has_result": False}
    if result and (result.is_error or first(call, "output", "result") is not None):
        outcome = {"result": result.text or use.result, "error": use.error or result.is_error}
    return Call(text_of(function, *_IDS), use.model_copy(update=outcome), is_echo, call.get("step"))


def _openai_own_tool(part: Fields) -> Part:
    """Read a call of a provider's own tool, which has no name but its type, as in `web_search_call`."""
    done = {"output": part.get("results") or "completed"} if part.get("status") == "completed" else {}
    return read_tool_call({"name": text_of(part, "type").removesuffix("_call")} | done | part)


def _result(fields: Fields) -> ToolResult:
    output = first(fields, "output", "result", "response", "content", "value", "text", "errortext", "error")
    inner = folded(decoded(output))
    # Under an output, `status` may be that of an order and not of the call.
    marks = {key: inner.get(key) for key in ("iserror", "error", *["status"] * (inner.get("type") == "tool"))}
    text = _result_text(output)
    is_error = has_failed(fields) or has_failed(marks | {"type": inner.get("type")})
    # The OpenAI Agents SDK marks a tool that raised by these words alone.
    is_error |= text.startswith("An error occurred while running the tool")
    return ToolResult(text_of(fields, *_IDS), text_of(fields, "toolname", "name"), text, is_error)


def has_failed(fields: Fields) -> bool:
    for key, value in fields.items():
        if key in _FLAGS and value and str(value).lower() != "false":
            return True
        if (key in _STATES or (key == "type" and "state" not in fields)) and _FAILED.search(str(value)):
            return True
    return fields.get("success") is False


def _result_text(content: Any) -> str:
    if isinstance(content, dict) and content.keys() == {"type", "value"}:
        content = content["value"]
    if content and type(content) is list and all(isinstance(one, dict) and "text" in one for one in content):
        content = "\n".join(str(one["text"]) for one in content)
    return "" if content is None else well_formed(as_text(content))


def _text(part: Fields) -> Part:
    text = first(part, "value", "text", "content", "refusal", "transcript")
    if isinstance(text, str | int | float):
        return Text(str(text), bool(part.get("citations")))
    return unread("a text part that holds no text") if text or "text" not in part else Text("")


def _reasoning(part: Fields) -> Part:
    return Skipped(
        "pieces of reasoning", _result_text(first(part, "thinking", "reasoning", "text", "summary"))
    )


def _media(part: Fields) -> Part:
    return _text(part) if part.get("transcript") else Skipped("pictures and files")


_Reader = Callable[[Fields], Part]
# Each format's types of part, by their plain names. The first pattern that fits a whole name is taken.
_READERS: dict[str, dict[str, _Reader]] = {
    "OpenAI chat and Responses": {
        "(input|output)?text|refusal": _text,
        ".*call(output|result)": _result,
        "(function|customtool|mcp|tool)call": read_tool_call,
        "(input|output)?(image|file)(url|file)?": _media,
        "(input|output)?audio": lambda part: _text(part) if part.get("transcript") else unread("audio"),
        "reasoning.*": _reasoning,
        "mcp(listtools|approval.*)|itemreference|compaction": lambda _: Skipped("a provider's own records"),
    },
    "Anthropic and Bedrock": {
        ".*tooluse": read_tool_call,
        ".*toolresult": _result,
        "(redacted)?thinking": _reasoning,
        "document|video|containerupload": _media,
        "cachepoint|searchresult|guardcontent": lambda _: Skipped("markers and sources"),
    },
    "Gemini": {"functionresponse": _result, "inlinedata|filedata": _media},
    "LangChain": {"(invalid|server)toolcall": read_tool_call, "textplain|media": _media},
    "OpenTelemetry": {".*toolcallresponse": _result, "blob|uri": _media},
    "Vercel AI SDK": {
        "toolinvocation|dynamictool": read_tool_call,
        "toolerror": _result,
        "redactedreasoning": _reasoning,
        "step(start|finish)": lambda _: STEP,
        "source.*|toolapproval.*": lambda _: Skipped("markers and sources"),
    },
    "A provider's own tools": {".*call": _openai_own_tool, ".*(tool|function).*(output|response)": _result},
}


@lru_cache(maxsize=1024)
def reader_of(kind: str) -> _Reader | None:
    if kind.startswith("data-"):
        return lambda _: Skipped("an app's own data parts")
    readers = (pair for table in _READERS.values() for pair in table.items())
    return next((reader for types, reader in readers if re.fullmatch(types, plain(kind)[:80])), None)


def read_results(fields: Fields) -> list[Part]:
    """Read a message from a tool, which is one result or holds several."""
    content = as_list(first(fields, "content", "parts"))
    parts = (part for one in content if isinstance(one, dict) for part in read_part(one))
    # The message's own id is not that of the call.
    return [part for part in parts if isinstance(part, ToolResult)] or [_result(fields | {"id": None})]


def other_fields(fields: Fields, read: Collection[str] = ()) -> Iterator[Part]:
    """Account for the fields that no reader took, since they may hold the agent's words or calls."""
    for key, value in fields.items():
        if value and key not in read:
            yield from (mentioned := mentions({key: value}))
            if not mentioned and any(map(is_said, _within(value))):
                yield _left_over(key)


def mentions(fields: Fields, read: Collection[str] = ()) -> list[Mention]:
    unknown = (key for key in fields if key not in read and fields[key] and not _NOT_MADE.search(key))
    found = ((key, one) for key in unknown for one in _within(fields[key]) if _is_a_call(folded(one)))
    return [Mention(call.use, key) for key, one in found if isinstance(call := read_tool_call(one), Call)]


def _left_over(key: str) -> Part:
    what = f"the field '{well_formed(key[:40])}'"
    return Skipped(what) if _ABOUT_IT.search(key) else unread(what)


def _within(value: Any, levels: int = 6) -> Iterator[Any]:
    yield (value := decoded(value))
    if levels and isinstance(value, dict | list):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _within(one, levels - 1)


def _is_a_call(fields: Fields) -> bool:
    return isinstance(first(fields, "toolname", "name", "tool"), str) and bool(
        fields.keys() & _USUAL_ARGUMENTS
    )


def is_said(value: Any) -> bool:
    """Say whether it is a sentence, or text under one of the usual keys."""
    if isinstance(value, str):
        return len(_BETWEEN_WORDS.findall(value[:500])) > 2 or bool(re.search(r"[^\W\d][.!?]$", value[-2:]))
    return isinstance(first(folded(value), "text", "content", "transcript"), str)
