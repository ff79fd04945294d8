"""Reads messages, and the requests and responses that hold them, in each of the named formats."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from identity_eval.core.exchange import Failure
from identity_eval.core.text.model_output import well_formed
from identity_eval.messages.message import (
    ASSISTANT,
    SYSTEM,
    TOOL,
    USER,
    Call,
    Fields,
    Message,
    Part,
    Skipped,
    Text,
    ToolResult,
    as_list,
    decoded,
    first,
    folded,
    plain,
    runs_on,
    squashed,
    text_of,
    unread,
)
from identity_eval.messages.parts import (
    mentions,
    other_fields,
    read_part,
    read_results,
    read_tool_call,
    reader_of,
)
from identity_eval.models.reading import failure_of_ending

ROLE_KEYS = ("role", "from", "speaker", "sender", "author")
# Where a message has both, `content` repeats only the text of `parts`.
CONTENT_KEYS = ("parts", "content", "value", "text", "message")
_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), USER),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "agent", "chatbot"), ASSISTANT),
    **dict.fromkeys(("tool", "function", "observation", "functionresponse", "toolresult", "ipython"), TOOL),
    **dict.fromkeys(("system", "developer"), SYSTEM),
}
_READ_WITH_CONTENT = ("audio", "reasoningcontent", "additionalkwargs", "extrarefusal", "extraaudio")
_LANGCHAINS_COPIES = ("toolcallchunks", "lckwargs", "contentblocks")
_CALLS_KEY = re.compile(r"(tool|function)(call|use|invocation)s?$")
# Where a response keeps what the model wrote. The first three list alternatives.
_CHOICES = ("choices", "candidates", "generations")
_WRAPPERS = (*_CHOICES, "output", "messages", "message", "body", "response")
_REASONS = ("finishreason", "stopreason", "donereason", "blockreason")
_HOLD_A_REASON = re.compile(
    "delta|message(stop|metadata)?|(response)?metadata|response|generationinfo|promptfeedback"
    "|choices|candidates|data|chunk"
)
MAY_BE_A_REPLY = re.compile(
    r"(answer|reply|response|output|completion|assistant|final|interrupt)(text|message|content)?$"
)
STOPPED = re.compile(r"abort|cancel|incomplete|interrupt|truncat|timeout|expired|fail|error", re.IGNORECASE)


def read_messages(listed: Any) -> Iterator[Message]:
    called: set[str] = set()
    for raw in as_list(listed):
        if called and isinstance(raw, dict) and str(raw.get("role")) in called:
            # Langfuse gives a tool's name as the role of its result.
            raw = raw | {"role": TOOL, "name": raw["role"]}
        message = read_message(raw)
        called.update(call.use.name for call in message.calls if call.use.name not in _ROLES)
        yield message


def read_message(raw: Any, default_role: str = "") -> Message:
    """Read a message, or an item that stands among messages, such as a call of OpenAI's Responses."""
    if isinstance(raw, dict) and len(raw) == 2 and isinstance(text := raw.get("content"), str):
        if (role := raw.get("role")) in (USER, ASSISTANT) and text[:1] != "[":
            return Message(_ROLES[role], well_formed(text))
    elif not isinstance(raw, dict):
        # LangChain takes a pair of role and content, or the user's text alone.
        role, text = raw if isinstance(raw, list) and len(raw) == 2 else (isinstance(raw, str) and USER, raw)
        raw = {"role": role, "content": text}
    fields = _langchain(folded(raw))
    written = _role_of(fields)
    role = _ROLES.get(written) or (TOOL if written and fields.get("toolcallid") else default_role)
    parts: list[Part]
    if not written and fields.get("type") not in (None, "message"):
        parts = list(read_part(raw))
        role = TOOL if isinstance(parts[0], ToolResult | Skipped) else ASSISTANT
    elif _CALLS_KEY.fullmatch(written):
        # ShareGPT gives a call as a message of its own.
        role, parts = ASSISTANT, list(map(read_tool_call, as_list(decoded(first(fields, *CONTENT_KEYS)))))
    elif written in ("reasoning", "activity"):
        role, parts = TOOL, [Skipped(f"{written} messages")]
    elif not role:
        role = ASSISTANT
        parts = [unread(f"a message whose role is '{written[:40]}'; lane.messages can rename it")]
    else:
        parts = read_results(fields) if role == TOOL else list(read_content(fields))
        if role == ASSISTANT:
            parts += _beside_content(fields, parts)
        elif parts and all(isinstance(part, ToolResult | Skipped) for part in parts):
            role = TOOL if isinstance(parts[0], ToolResult) else role
    others = tuple(part for part in parts if not isinstance(part, Text))
    return Message(role, well_formed(_joined(parts, role)), others, text_of(fields, "id", "messageid"))


def is_message(data: Any, by_any_role: bool = True) -> bool:
    """Say whether the data names who speaks, or is a tool's call or result."""
    fields = _langchain(folded(data))
    if role := _role_of(fields):
        return by_any_role or role in _ROLES
    return bool(fields.get("type")) and isinstance(next(read_part(data)), Call | ToolResult)


def _langchain(fields: Fields) -> Fields:
    """Open a message that a serialiser has wrapped. Its class may be the end of a path under `id`."""
    for key in ("kwargs", "data", "message"):
        if isinstance(inner := fields.get(key), dict) and inner.keys() & {"content", "tool_calls"}:
            named = (
                {"type": path[-1], "id": None} if isinstance(path := fields.get("id"), list) and path else {}
            )
            return {name: value for name, value in fields.items() if name != key} | named | folded(inner)
    return fields


def _role_of(fields: Fields) -> str:
    role = first(fields, *ROLE_KEYS)
    if role := role.get("role") if isinstance(role, dict) else role:
        return plain(str(role))
    kind = plain(str(fields.get("type"))).removesuffix("chunk").removesuffix("message")
    return kind if kind in _ROLES and "content" in fields else ""


def read_content(fields: Fields) -> Iterator[Part]:
    if isinstance(thought := first(fields, "reasoningcontent", "reasoning", "thinking"), str):
        yield Skipped("pieces of reasoning", thought)
    content = next((fields[key] for key in CONTENT_KEYS if fields.get(key)), None)
    # A table holds the parts as JSON text. Any other JSON is the agent's own answer.
    if isinstance(listed := decoded(content), list) and listed and listed is not content:
        content = listed if all(reader_of(text_of(folded(one), "type")) for one in listed) else content
    extra = folded(fields.get("additionalkwargs"))
    refusal, audio = (fields.get(key) or extra.get(key) for key in ("refusal", "audio"))
    also = (refusal, folded(audio).get("transcript"))
    for part in (
        *as_list(folded(content).get("parts", content)),
        *(one for one in also if one and one != content),
    ):
        yield from read_part(part)


def _beside_content(fields: Fields, content: Sequence[Part]) -> list[Part]:
    """Read the rest of the agent's message: its calls, how it ended, and its other fields."""
    fields = fields | {f"extra{key}": one for key, one in folded(fields.get("additionalkwargs")).items()}
    holders = [key for key, value in fields.items() if _holds_calls(key, value)]
    parts: list[Part] = []
    for key in holders:
        is_echo = "invalid" not in key and any(isinstance(part, Call) for part in (*content, *parts))
        parts += (read_tool_call(one, is_echo) for one in as_list(decoded(fields[key])))
    if fields.get("toolname") and not parts:
        # A table gives a call in columns of the message's own row.
        parts, holders = [read_tool_call(fields | {"status": None})], ["arguments", "toolargs", "toolinput"]
    said = squashed("".join(part.text for part in content if isinstance(part, Text)))
    read = {next((key for key in CONTENT_KEYS if fields.get(key)), ""), *holders, *ROLE_KEYS}
    read.update(_READ_WITH_CONTENT, _LANGCHAINS_COPIES)
    read |= {key for key, one in fields.items() if isinstance(one, str) and squashed(one) in said}
    parts += other_fields(fields, read)
    if not (content or parts or fields.keys() & CONTENT_KEYS) or (fields.get("audio") and not content):
        parts.append(unread(f"a message with only the keys {', '.join(fields)[:80]}"))
    return [*parts, *filter(None, [bad_ending(fields)])]


def _holds_calls(key: str, value: Any) -> bool:
    """Say whether a message's field holds calls. Under `tools`, entries with no arguments only describe tools."""
    if key == "tools" and isinstance(value, list):
        return any(isinstance(one, dict) and "arguments" in one for one in value)
    return bool(_CALLS_KEY.search(key)) and isinstance(decoded(value), list | dict) and "expected" not in key


def _joined(parts: Sequence[Part], role: str) -> str:
    """Put each text part on its own line, unless the agent's sentence runs on, as it does around a citation."""
    is_cited = any(isinstance(part, Text) and part.has_citations for part in parts)
    text, follows_text = "", False
    for part in parts:
        if isinstance(part, Text) and part.text:
            is_one = role == ASSISTANT and follows_text and (is_cited or runs_on(text, part.text))
            text += part.text if is_one or not text else f"\n{part.text}"
        follows_text = isinstance(part, Text)
    return text


def is_response(data: Any, levels: int = 6) -> bool:
    """Say whether the data is in a named format, and so is no structured answer of the agent's own."""
    fields = folded(data)
    inner = data if isinstance(data, list) else [fields.get(key) for key in (*_WRAPPERS, "content")]
    is_known = is_message(data, by_any_role=False) or bool(fields.keys() & {*_REASONS, "toolcalls"})
    is_known = is_known or "content" in folded(fields.get("message")) or fields.keys() >= {"done", "response"}
    return is_known or (levels > 0 and any(one and is_response(one, levels - 1) for one in inner))


def read_response(data: Any) -> Iterator[Message]:
    """Yield the messages in a reply, which may be a text, messages, or a provider's whole response."""
    if isinstance(data, str):
        yield Message(ASSISTANT, well_formed(data))
    elif isinstance(data, list) and sum(folded(one).get("finishreason") == "stop" for one in data) > 1:
        # A reply can end only once, so these are OpenTelemetry's choices.
        yield from _first_choice(data)
    elif isinstance(data, list):
        for one in data:
            is_pair = isinstance(one, list) and len(one) == 2 and str(one[0]) in _ROLES
            yield from [read_message(one)] if is_pair else read_response(one)
    elif is_message(data):
        yield read_message(data, ASSISTANT)
    elif key := _wrapper(fields := folded(data)):
        inner = fields[key]
        said = list(_first_choice(inner) if key in _CHOICES else read_response(inner))
        rest = {name: one for name, one in fields.items() if name != key}
        beside = [*calls_beside(rest), *other_replies(rest, said), *filter(None, [bad_ending(fields)])]
        # They belong to the last turn. The reply stays last, since a later request continues from it.
        place = len(said) - bool(said and said[-1].role == ASSISTANT and not said[-1].calls)
        yield from [*said[:place], *[Message(ASSISTANT, "", tuple(beside))] * bool(beside), *said[place:]]
    elif data is not None:
        yield read_message(data if fields else {"content": [data]}, ASSISTANT)


def _wrapper(fields: Fields) -> str:
    return next((key for key in _WRAPPERS if fields.get(key)), "content" * is_message(fields.get("content")))


def other_replies(fields: Fields, said: Sequence[Message]) -> Iterator[Part]:
    """Account for the fields that are named like a reply, and hold other words than those that were read."""
    text = squashed("".join(one.text for one in said))
    return other_fields(
        {k: v for k, v in fields.items() if MAY_BE_A_REPLY.search(k) and squashed(str(v)) not in text}
    )


def calls_beside(fields: Fields, read: Sequence[str] = ()) -> list[Part]:
    """Return the calls that a record or a response lists apart from its messages, which may hold them too."""
    calls = [read_tool_call(one, is_echo=True) for one in as_list(decoded(fields.get("toolcalls")))]
    return [*calls, *mentions(fields, [*read, "toolcalls"])]


def _first_choice(listed: Any) -> Iterator[Message]:
    """Yield the first choice. The user may have seen another, so several leave the turn unscored."""
    choices = [one for group in as_list(listed) for one in as_list(group)]
    if len(choices) > 1:
        yield Message(ASSISTANT, "", (unread("several choices, of which the first was read"),))
    yield from read_response(choices[:1])


def finish_reason(data: Any, levels: int = 4) -> str:
    """Return what a message, a response or an event says of why the reply ended, or an empty text."""
    fields = folded(data[0] if isinstance(data, list) and data else data)
    given = first(fields, *_REASONS) or folded(fields.get("incompletedetails")).get("reason")
    # A router gives the provider's own reason beside its translation, which may be "stop" for anything.
    if (native := text_of(fields, "nativefinishreason")) and failure_of_ending(native, is_strict=False):
        return native
    # Gemini's own library writes a number or a member's name, and the Vercel AI SDK may write an object.
    reason = str(folded(given).get("unified", "stop" if given == 1 else given or "")).rpartition(".")[2]
    if plain(reason) not in ("", "null", "none", "finishreasonunspecified"):
        return reason
    inner = (finish_reason(fields[key], levels - 1) for key in filter(_HOLD_A_REASON.fullmatch, fields))
    return next(filter(None, inner), "") if levels else ""


def bad_ending(fields: Fields, is_strict: bool = True) -> Failure | None:
    """Return a failure if the reply did not end well. With `is_strict`, so does an ending that is not known."""
    if (reason := finish_reason(fields)) and (failure := failure_of_ending(reason, is_strict)):
        return failure
    status = "in_progress" if fields.get("done") is False and "model" in fields else text_of(fields, "status")
    # In an agent's own answer, an open status may be that of a ticket.
    is_open = status in ("in_progress", "queued") and fields.keys() & {"object", "role", "done"}
    if STOPPED.match(status) or is_open:
        return Failure(reason="truncated", detail=f"a reply whose status is '{status[:40]}'")
    return None
