"""Finds the messages, the reply and the session in one record."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from identity_eval.core.errors import InputError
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
    as_list,
    decoded,
    first,
    folded,
    plain,
    text_of,
    unread,
)
from identity_eval.messages.parts import has_failed, is_said, read_tool_call
from identity_eval.messages.reading import (
    CONTENT_KEYS,
    MAY_BE_A_REPLY,
    ROLE_KEYS,
    bad_ending,
    calls_beside,
    is_message,
    is_response,
    other_replies,
    read_message,
    read_messages,
    read_response,
)
from identity_eval.messages.streams import as_events, read_chunks
from identity_lanes.logs.times import oldest_first

_MESSAGES = ("messages", "conversations", "conversation", "genaiinputmessages", "contents", "items")
_REQUESTS = ("request", "input", "inputs", "prompt")
_REPLIES = ("response", "genaioutputmessages", "output", "outputs", "completion", "reply", "choices")
_PROMPTS = ("system", "systemprompt", "instructions", "systeminstruction", "genaisysteminstructions")
_SESSIONS = ("conversationid", "genaiconversationid", "threadid", "chatid", "sessionid")
# Beside whole conversations, these may well name something else.
_SESSION_COLUMNS = ("session", "conversation", "thread", "chat")
_CLOCKS = ("timestamp", "starttime", "starttimeunixnano", "createdat", "created", "createtime")
_TIMES = (*_CLOCKS, "time", "datetime", "sentat", "turn", "index", "date")
# A row of one message may have these, and still need no session.
_OF_A_MESSAGE = {*ROLE_KEYS, *CONTENT_KEYS, *_TIMES, "type", "name", "status", "arguments", "output"}
_OF_A_MESSAGE |= {"toolcalls", "toolcallid", "callid", "refusal", "annotations"}
_MARKS_A_TOOL = {
    "genaioperationname": "execute_tool",
    "type": "TOOL",
    "runtype": "tool",
    "name": "ai.toolCall",
}
_MARKS_A_TOOL |= {"openinferencespankind": "TOOL"}
# A span with none of these is about something else, such as a database.
_OF_A_MODELS_SPAN = re.compile(r"genai(completion|output)|llmoutput|airesponse")
_FAILED_CALL = Failure(reason="error", detail="the reply of a call that the log marks as failed")


@dataclass(frozen=True)
class Paths:
    """JMESPath expressions into each record. Where one is None, the usual keys are tried."""

    messages: str | None = None
    reply: str | None = None
    session: str | None = None


@dataclass(slots=True)
class Row:
    """What one record holds: a whole conversation, one call of a model or a tool, or one message."""

    label: str
    id: str
    session: str
    trace: str
    time: str
    history: list[Message] = field(default_factory=list)
    # None where the record has no place for a reply, and empty where the call got none.
    reply: list[Message] | None = None
    # What the record tells of its last turn apart from the messages, such as calls.
    beside: tuple[Part, ...] = ()
    # Where the provider keeps the history: the id of this call's response, and of what the call continues.
    response_id: str = ""
    continues: str = ""
    # How many such calls lead up to it.
    depth: int = 0
    # Whether it has a time that could not be used to put it in order.
    is_undated: bool = False

    @property
    def mark(self) -> tuple[str, ...]:
        return self.id, self.response_id, self.session, self.time

    @property
    def messages(self) -> list[Message]:
        return [*self.history, *self.reply] if self.reply else self.history


def read_row(label: str, data: Any, paths: Paths) -> Row:
    """Read a record. Its row is empty if it is left out on purpose. Raise `InputError` if it is not understood."""
    fields = _fields(data)
    session = _search("session", paths.session, data) if paths.session else _session(fields)
    trace = text_of(folded(fields.get("context")) | fields, "traceid")
    time = text_of(fields, *_TIMES)
    # A table may have the day and the hour in two columns.
    time = f"{text_of(fields, 'date')} {time}".strip() if re.match(r"\d\d?:", time) else time
    row = Row(label, text_of(fields, "id"), text_of({"": session}, "").strip(), trace, time)
    if not paths.messages and (call := read_tool_span(fields)):
        return replace(row, beside=(call,))
    found = _search("messages", paths.messages, data) if paths.messages else _messages_in(data, fields)
    if found is None and not paths.messages and is_message(data):
        return _one_message(row, data, paths)
    if found is None and (
        paths.messages or "attributes" not in fields or any(map(_OF_A_MODELS_SPAN.match, fields))
    ):
        raise _unknown_shape(data, "lane.messages found nothing" if paths.messages else "found no messages")
    row.history = read_request(found, fields)
    if row.history:
        _add_reply(row, data, fields, paths)
    # An empty list is a conversation in which nobody spoke.
    return replace(row, history=[Message(TOOL)]) if found == [] and not row.history else row


def read_tool_span(span: Fields) -> Call | Failure | None:
    """Read a tool's run as OpenTelemetry, MLflow, Langfuse and LangSmith record it. Any other record gives None."""
    if not any(span.get(key) == kind for key, kind in _MARKS_A_TOOL.items()):
        return None
    given = decoded(first(span, "genaitoolcallarguments", "aitoolcallargs", "inputvalue", "inputs", "input"))
    # Pydantic AI's span is of its own machinery, which is given the call.
    call = folded(folded(folded(given).get("validated") or given).get("call"))
    name = text_of(span, "genaitoolname", "aitoolcallname", "toolname") or re.sub(
        r"^(execute_tool |Tool\.)", "", text_of(span, "name")
    )
    result = first(span, "genaitoolcallresult", "aitoolcallresult", "outputvalue", "outputs", "output")
    own = {"id": first(span, "genaitoolcallid", "toolcallid"), "name": name, "arguments": given}
    own = call if "toolname" in call else own
    outcome = {key: span.get(key) for key in ("status", "error", "errortype", "level")}
    return read_tool_call(own | outcome | {"result": "null" if result is None else result}, is_echo=True)


def read_request(found: Any, fields: Fields) -> list[Message]:
    """Read a request's messages, with its system prompt first if it keeps that apart."""
    found, request = decoded(found), folded(decoded(first(fields, *_REQUESTS)))
    if isinstance(found, dict) and not is_message(found):
        request = folded(found)
        found = _messages_in(found, request) or found
    # LangChain gives a batch of one.
    if (
        isinstance(found, list)
        and len(found) == 1
        and isinstance(found[0], list)
        and any(map(folded, found[0]))
    ):
        found = found[0]
    messages = list(read_messages(found or None))
    if len(messages) > 1 and first(folded(found[0]), *_TIMES) is not None:
        messages = oldest_first(messages, [text_of(folded(one), *_TIMES) for one in found])
    prompt = first(fields | folded(request.get("config")) | request, *_PROMPTS)
    if messages and prompt and messages[0].role != SYSTEM:
        messages.insert(0, read_message({"role": SYSTEM, "content": decoded(prompt)}))
    return messages


def _one_message(row: Row, data: Fields, paths: Paths) -> Row:
    fields = folded(data)
    session = row.session or ("" if paths.session else text_of(fields, *_SESSION_COLUMNS).strip())
    if not session and (paths.session or fields.keys() - _OF_A_MESSAGE):
        raise InputError(
            f"this is one message, and nothing says which conversation it is in. Its keys are {_keys(data)}. "
            "Set lane.session to the one that does, and fill it in on every row"
        )
    # Other columns of prose are about the conversation, as its subject is.
    prose = [
        k for k, v in fields.items() if k not in _OF_A_MESSAGE and isinstance(decoded(v), str) and is_said(v)
    ]
    message = read_message({key: value for key, value in data.items() if plain(key) not in prose})
    named = tuple(Skipped(f"the field '{well_formed(key[:40])}'") for key in prose)
    message = replace(message, id="", parts=message.parts + named)
    return replace(
        row, id="" if row.id == session else row.id, session=session or "conversation", history=[message]
    )


def _unknown_shape(data: Any, problem: str) -> InputError:
    data = data if isinstance(data, dict) else {}
    likely = [key for key, value in data.items() if isinstance(value, list) and any(map(is_message, value))]
    example = f", such as lane.messages={well_formed(likely[0])}" if likely else ""
    return InputError(
        f'expected {{"messages": [...]}} or another known shape, but {problem}. Its keys are {_keys(data)}. Set '
        f"lane.messages to a JMESPath expression that gives the messages{example}; see docs/logs.md"
    )


def _fields(data: Any) -> Fields:
    """Return the record's fields, with those of a span's attributes."""
    fields = folded(data)
    if isinstance(attributes := fields.get("attributes"), list):
        # OpenTelemetry's wire format lists them, and wraps each value in its type.
        pairs = map(folded, attributes)
        attributes = {
            str(one.get("key")): next(iter(folded(one.get("value")).values()), None) for one in pairs
        }
    return folded(attributes) | fields if attributes else fields


def _search(option: str, expression: str, data: Any) -> Any:
    try:
        return jmespath.search(expression, data)
    except (JMESPathError, TypeError) as error:
        raise InputError(f"lane.{option} cannot be applied: {str(error)[:200]}") from None


def _messages_in(data: Any, fields: Fields) -> Any:
    for found in (data, *(decoded(fields[key]) for key in _MESSAGES if key in fields)):
        if isinstance(found, list):
            return found
    request = decoded(first(fields, *_REQUESTS))
    if isinstance(request, dict):
        inner = folded(request)
        return _messages_in(request, inner) or first(inner, *_REQUESTS, *_MESSAGES)
    # A text alone is a request only where a reply goes with it.
    has_reply = bool(fields.keys() & _REPLIES) and not first(fields, *ROLE_KEYS)
    return request if isinstance(request, list) or (isinstance(request, str) and has_reply) else None


def _add_reply(row: Row, data: Any, fields: Fields, paths: Paths) -> None:
    is_answered = row.history[-1].role == ASSISTANT
    found = _search("reply", paths.reply, data) if paths.reply else first(fields, *_REPLIES)
    if paths.reply or fields.keys() & _REPLIES:
        found = {"choices": decoded(found)} if found and found is fields.get("choices") else found
        found = decoded(found) if is_response(decoded(found)) or as_events(decoded(found)) else found
        row.reply = read_chunks(found) or list(read_response(found))
    elif not is_answered:
        row.reply = _other_reply(data, fields)
    reply = [one for one in row.reply or () if one.role != SYSTEM]
    said = [one for one in row.history if one.role != SYSTEM]
    # Some agents give back the whole conversation, of which the request may hold all or only the end.
    if reply and is_answered and [one.key for one in reply[: len(said)]] == [one.key for one in said]:
        row.reply = reply = reply[len(said) :]
    elif asked := [n for n, one in enumerate(reply, start=1) if one.role == USER]:
        if asked[-1] >= len(said):
            row.history = [*(one for one in row.messages if one.role == SYSTEM), *reply[: asked[-1]]]
        row.reply = reply[asked[-1] :]
    reason = re.search(
        r"\w[\w-]*", text_of(fields, "finishreason", "stopreason", "genairesponsefinishreasons")
    )
    ending = bad_ending({"finishreason": reason[0]}, False) if reason else None
    # Where the messages already end with the reply, the key may repeat it or hold something else.
    if is_answered and all(one.key == said[-1].key or not (one.text or one.calls) for one in reply):
        cut = (part for one in reply for part in one.parts if isinstance(part, Failure))
        row.reply, ending = None, next((one for one in cut if one.reason != "unreadable"), ending)
    ending = ending or (_FAILED_CALL if row.reply and has_failed(fields) else None)
    read = list(fields) if paths.messages else [*_MESSAGES, *_REQUESTS, *_REPLIES, "attributes", "toolspans"]
    spans = (read_tool_span(folded(one)) for one in as_list(fields.get("toolspans")))
    row.beside = (*calls_beside(fields, read), *filter(None, [*spans, ending]))
    if row.reply and not paths.reply:
        texts = {key: one for key, one in fields.items() if one != found and isinstance(decoded(one), str)}
        row.beside += tuple(other_replies(texts, row.messages))
    if row.reply is not None:
        request, response = folded(decoded(first(fields, *_REQUESTS))), folded(decoded(found))
        continues = first(fields | response | request, "previousresponseid") or request.get("conversation")
        row.response_id = text_of(response, "id") or row.id
        row.continues = continues if isinstance(continues, str) else ""


def _other_reply(data: Any, fields: Fields) -> list[Message] | None:
    """Read an `answer`, or a model's response under any key. Another likely key may hold an expected answer."""
    objects = (value for value in fields.values() if isinstance(value, dict))
    responses = (one for one in objects if "choices" in one or one.get("role") == ASSISTANT)
    if found := next(responses, fields.get("answer")):
        return list(read_response(found))
    for key, value in data.items() if isinstance(data, dict) else ():
        # A time or a number has no two letters in a row.
        has_words = isinstance(value, str | list | dict) and re.search(r"[^\W\d]{2}", str(value))
        if has_words and MAY_BE_A_REPLY.search(plain(key)):
            return [
                Message(ASSISTANT, "", (unread(f"what may be a reply under '{key[:40]}'; set lane.reply"),))
            ]
    return None


def _session(fields: Fields) -> object:
    """Return the record's session, which may be among its metadata."""
    extra = folded(decoded(fields.get("extra")))
    metadata = folded(decoded(fields.get("metadata") or extra.get("metadata")))
    return first(extra | metadata | {key: one for key, one in fields.items() if one is not None}, *_SESSIONS)


def _keys(data: Fields) -> str:
    return well_formed(", ".join(key for key in data if plain(key)))[:400] or "none"
