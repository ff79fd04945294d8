"""Finds the messages, the reply and the session in one record."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from identity_eval.core.errors import InputError
from identity_eval.core.text.model_output import well_formed
from identity_eval.messages.fields import Fields, decoded, first, folded, plain
from identity_eval.messages.message import (
    ASSISTANT,
    CONTENT_KEYS,
    ROLE_KEYS,
    SYSTEM,
    USER,
    Message,
    is_message,
    read_message,
)
from identity_eval.messages.parts import Unreadable
from identity_lanes.logs.records import Record

_MESSAGES = ("messages", "conversations", "conversation", "genaiinputmessages", "contents", "items")
_REQUESTS = ("request", "input", "inputs", "prompt")
_REPLIES = ("response", "genaioutputmessages", "output", "outputs", "completion", "reply", "choices")
_SESSIONS = ("conversationid", "genaiconversationid", "threadid", "chatid", "sessionid")
# Beside whole conversations, these may well name something else.
_SESSION_COLUMNS = ("session", "conversation", "thread", "chat")
_TIMES = ("timestamp", "starttime", "starttimeunixnano", "createdat", "created", "time", "turn", "index")
# A row of one message may have these, and still need no session.
_OF_A_MESSAGE = {*ROLE_KEYS, *CONTENT_KEYS, *_TIMES, "type", "name", "status", "arguments", "output"}
_OF_A_MESSAGE |= {"toolcalls", "toolcallid", "callid", "refusal", "annotations"}
# Where a response keeps what the model wrote.
_CHOICES = ("choices", "candidates", "generations")
_IN_A_RESPONSE = (*_CHOICES, "output", "messages", "message", "body")
_MAY_BE_A_REPLY = re.compile(r"(answer|reply|response|output|completion|assistant)(text|message|content)?$")


@dataclass(frozen=True)
class Paths:
    """JMESPath expressions into each record. Where one is None, the usual keys are tried."""

    messages: str | None = None
    reply: str | None = None
    session: str | None = None


@dataclass(frozen=True, slots=True)
class Row:
    """What one record holds: a whole conversation, one call of a model, or one message."""

    label: str
    id: str
    session: str
    time: float | None
    history: list[Message]
    # None where the record has no place for a reply, and empty where the call got none.
    reply: list[Message] | None
    # Where the provider keeps the history: the id of this call's response, and of what the call continues.
    response_id: str = ""
    continues: str = ""

    @property
    def messages(self) -> list[Message]:
        return [*self.history, *self.reply] if self.reply else self.history


def read_row(record: Record, paths: Paths, file: Path) -> Row | None:
    """Read a record. Return None if `lane.messages` finds nothing in it."""
    place, data = f"{file}, {record.label}", record.data
    fields = _fields(data)
    session = _search("session", paths.session, data, place) if paths.session else _session(fields)
    if paths.messages:
        if (found := _search("messages", paths.messages, data, place)) is None:
            return None
    elif (found := data if isinstance(data, list) else _messages_in(fields)) is None:
        if not is_message(data):
            raise unknown_shape(record, file, "found no messages")
        if session is None and not paths.session:
            session = first(fields, _SESSION_COLUMNS)
        if session in (None, "") and (paths.session or fields.keys() - _OF_A_MESSAGE):
            raise InputError(
                f"{place}: this is one message, and nothing says which conversation it is in. Its keys are "
                f"{_keys(data)}. Set lane.session to the one that does, and fill it in on every row"
            )
        message = read_message(data, place)
        name = "conversation" if session in (None, "") else _name(session)
        return Row(record.label, "", name, _time(fields), [message], None)
    history = _history(found, place)
    reply = _reply(record, fields, paths, history, place) if history else None
    name = _name(fields["id"]) if isinstance(fields.get("id"), str | int) else ""
    links = _links(fields) if reply is not None and session in (None, "") else ("", "")
    session = "" if session is None else _name(session)
    return Row(record.label, name, session, _time(fields), history, reply, *links)


def unknown_shape(record: Record, file: Path, problem: str) -> InputError:
    """Return the error for a record in which no messages were found. It shows the keys, and what to set."""
    data = record.data if isinstance(record.data, dict) else {}
    likely = [key for key, value in data.items() if isinstance(value, list) and any(map(is_message, value))]
    example = f", such as lane.messages={likely[0]}" if likely else ""
    return InputError(
        f'{file}, {record.label}: expected {{"messages": [...]}} or another known shape, but {problem}. '
        f"Its keys are {_keys(data)}. Set lane.messages to a JMESPath expression that gives the "
        f"messages{example}, and lane.reply if the reply stands apart; see docs/logs.md"
    )


def _fields(data: Any) -> Fields:
    """Return the record's fields, with those of a span's attributes."""
    fields = folded(data) if isinstance(data, dict) else {}
    attributes = fields.get("attributes")
    return folded(attributes) | fields if isinstance(attributes, dict) else fields


def _search(option: str, expression: str, data: Any, place: str) -> Any:
    try:
        return jmespath.search(expression, data)
    except JMESPathError as error:
        raise InputError(f"{place}: lane.{option} cannot be applied: {str(error)[:200]}") from None


def _messages_in(fields: Fields) -> Any:
    for key in _MESSAGES:
        if isinstance(found := decoded(fields.get(key)), list):
            return found
    request = decoded(first(fields, _REQUESTS))
    if isinstance(request, dict):
        inner = folded(request)
        return _messages_in(inner) or first(inner, _REQUESTS)
    # A text alone is a request only where a reply goes with it.
    has_reply = bool(fields.keys() & _REPLIES) and not first(fields, ROLE_KEYS)
    return request if isinstance(request, list) or (isinstance(request, str) and has_reply) else None


def _history(found: Any, place: str) -> list[Message]:
    found = decoded(found)
    if isinstance(found, dict) and not is_message(found):
        found = _messages_in(folded(found)) or found
    if isinstance(found, str):
        return [Message(USER, well_formed(found))]
    listed = found if isinstance(found, list) else [found] if found else []
    if len(listed) == 1 and isinstance(listed[0], list):
        listed = listed[0]
    return [read_message(raw, f"{place}, message {number}") for number, raw in enumerate(listed, start=1)]


def _reply(
    record: Record, fields: Fields, paths: Paths, history: list[Message], place: str
) -> list[Message] | None:
    if paths.reply:
        found = _search("reply", paths.reply, record.data, place)
    elif fields.keys() & _REPLIES:
        found = first(fields, _REPLIES)
        found = {"choices": decoded(found)} if found and found is fields.get("choices") else found
    elif history[-1].role == ASSISTANT:
        return None
    elif not (found := _other_reply(fields)):
        return _unread_reply(record.data)
    reply = list(_written(found, f"{place}, reply"))
    said = [one.key for one in history if one.role != SYSTEM]
    # Some agents give back the whole conversation.
    if said and [one.key for one in reply if one.role != SYSTEM][: len(said)] == said:
        reply = [one for one in reply if one.role != SYSTEM][len(said) :]
    # Where the messages already end with the reply, the key may repeat it or hold something else.
    if history[-1].role == ASSISTANT and all(
        one.key == said[-1] or not (one.text or one.calls) for one in reply
    ):
        return None
    if calls := decoded(fields.get("toolcalls")):
        asked = max((n for n, one in enumerate(history) if one.role == USER), default=0)
        known = {call.signature for one in (*history[asked:], *reply) for call in one.calls}
        beside = read_message({"role": ASSISTANT, "tool_calls": calls}, place)
        if not beside.calls or any(call.signature not in known for call in beside.calls):
            reply.insert(0, beside)
    return reply


def _other_reply(fields: Fields) -> Any:
    """Return an `answer`, or a model's response under any key. It counts only where a reply is missing."""
    objects = (value for value in fields.values() if isinstance(value, dict))
    responses = (one for one in objects if "choices" in one or one.get("role") == ASSISTANT)
    return next(responses, fields.get("answer"))


def _unread_reply(data: Any) -> list[Message] | None:
    """Leave the turn unscored if a key may hold its reply. It is not read, since it may be an expected answer."""
    for key, value in data.items() if isinstance(data, dict) else ():
        may_fit = _MAY_BE_A_REPLY.search(plain(key)) and isinstance(value, str | list | dict)
        # A time or a number has no two letters in a row.
        if may_fit and re.search(r"[^\W\d]{2}", str(value)):
            return [_unreadable(f"what may be a reply under '{_name(key)[:40]}'; set lane.reply")]
    return None


def _written(found: Any, place: str, depth: int = 0) -> Iterator[Message]:
    """Yield the messages in a reply, which may be a text, messages, or a provider's whole response."""
    data = decoded(found) if depth == 0 else found
    fields = folded(data) if isinstance(data, dict) else {}
    inner = next((key for key in _IN_A_RESPONSE if fields.get(key)), None)
    # A reply can end only once, so several that say "stop" are choices too.
    if (
        isinstance(data, list)
        and sum(isinstance(one, dict) and one.get("finish_reason") == "stop" for one in data) > 1
    ):
        yield from _first_choice(data, place, depth)
    elif isinstance(data, list):
        for one in data:
            yield from _written(one, place, depth + 1)
    elif is_message(data):
        yield read_message(data, place)
    elif inner in _CHOICES and isinstance(fields[inner], list):
        yield from _first_choice(fields[inner], place, depth)
    elif inner and (isinstance(fields[inner], list | dict) or not isinstance(found, str)):
        yield from _written(fields[inner], place, depth + 1)
    elif isinstance(found, str):
        yield Message(ASSISTANT, well_formed(found))
    elif is_message(fields.get("content")):
        yield read_message(fields["content"], place)
    elif fields:
        yield read_message(data, place, default_role=ASSISTANT)
    elif data is not None:
        yield _unreadable("a reply that is neither text nor a message")


def _first_choice(listed: list[Any], place: str, depth: int) -> Iterator[Message]:
    """Yield the first choice. The user may have seen another, so several leave the turn unscored."""
    choices = [one for group in listed for one in (group if isinstance(group, list) else [group])]
    if len(choices) > 1:
        yield _unreadable("several choices, of which the first was read; lane.reply can pick one")
    yield from _written(choices[:1], place, depth + 1)


def _unreadable(what: str) -> Message:
    return Message(ASSISTANT, "", (Unreadable(what),))


def _links(fields: Fields) -> tuple[str, str]:
    """Return the id of a call's response, and that of the earlier response or stored conversation that it names."""
    parts = (decoded(first(fields, keys)) for keys in (_REQUESTS, _REPLIES))
    request, response = (folded(one) if isinstance(one, dict) else {} for one in parts)
    continues = first(fields | response | request, ("previousresponseid",)) or request.get("conversation")
    own = response.get("id") or fields.get("id")
    return _name(own or ""), _name(continues) if isinstance(continues, str) else ""


def _session(fields: Fields) -> object:
    """Return the record's session, which may be among its metadata."""
    if isinstance(extra := decoded(fields.get("extra")), dict):
        fields = folded(extra) | fields
    if isinstance(metadata := decoded(fields.get("metadata")), dict):
        fields = folded(metadata) | {key: value for key, value in fields.items() if value is not None}
    return first(fields, _SESSIONS)


def _time(fields: Fields) -> float | None:
    """Return a number that orders the record, if it has a time in ISO 8601 or a number."""
    if (value := first(fields, _TIMES)) is None:
        return None
    with suppress(ValueError):
        return float(str(value))
    with suppress(ValueError):
        time = datetime.fromisoformat(str(value).strip())
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return None


def _name(value: object) -> str:
    return well_formed(str(value))


def _keys(data: Fields) -> str:
    return well_formed(", ".join(key for key in data if plain(key)))[:400] or "none"
