"""Reads a reply, its tool calls and its session id from what an endpoint answered."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from identity_eval.agents.external.http.options import AT_CLOSE, IN_HEADER, HttpOptions
from identity_eval.agents.external.process import AgentError
from identity_eval.agents.external.reported import reported_calls
from identity_eval.core.exchange import Failure, Reply, ToolUse
from identity_eval.core.text.model_output import well_formed
from identity_eval.core.text.secrets import hide_secrets, masked
from identity_eval.messages.message import (
    ASSISTANT,
    NAMELESS_CALL,
    Fields,
    Mention,
    Message,
    Part,
    as_list,
    folded,
    since_last_asked,
)
from identity_eval.messages.parts import has_failed
from identity_eval.messages.reading import bad_ending, is_response, read_response
from identity_eval.messages.streams import (
    Stream,
    as_events,
    is_about_a_tool,
    name_of,
    read_stream,
    split_stream,
)
from identity_eval.messages.turns import read_turns
from identity_eval.models.plain_json import at, parsed
from identity_eval.personas.tools import as_text

_END_UNKNOWN = "the stream had no known last event; say how it ends with arm.done"
_LONGEST_QUOTE = 300
_KEYS_SHOWN = 30
_LEVELS_SHOWN = 6


@dataclass(frozen=True)
class Answer:
    """Holds the response to one request."""

    options: HttpOptions
    # Who answered, for messages.
    agent: str
    text: str
    headers: Mapping[str, str]
    # The kind of stream, if it is one.
    kind: str | None = None
    # Whether the connection ended before the body did.
    broke_off: bool = False

    def reply(self) -> Reply:
        """Return the reply, masked. Raise `AgentError` if the answer has another shape than the options say."""
        path, stream = self.options.reply, self._stream
        failure = self._reported_error() or self._cut_off()
        messages = stream.messages if stream else since_last_asked(list(read_response(self._data)))
        messages = [
            replace(one, text="" if path else one.text, parts=tuple(filter(self._counts, one.parts)))
            for one in messages
        ]
        # A wrong path is likelier than a failure if only the end is unknown.
        was_stopped = failure is not None and failure.detail != _END_UNKNOWN
        pieces = self._by_path(path) if path and (not was_stopped or self._has_text(self._data)) else []
        messages = [*messages, Message(ASSISTANT, well_formed(("" if stream else "\n\n").join(pieces)))]
        turn = read_turns(messages, Counter())[0][0]
        tools = self._tools(self.options.tools) if self.options.tools else turn.tools
        if path and not (pieces or was_stopped or tools):
            raise self.not_found(f"gave nothing at arm.reply ({path})")
        if not (path or was_stopped or (stream.is_known if stream else is_response(self._data))):
            raise self.not_found(
                "did not answer with a chat completion or another known format; set arm.reply"
            )
        return masked(
            Reply(text=turn.reply, reasoning=turn.reasoning, tools=tools, failure=failure or turn.failure)
        )

    def _counts(self, part: Part) -> bool:
        """The user's paths say what the text and the calls are. What they leave open is checked as usual."""
        if isinstance(part, Mention) or part is NAMELESS_CALL:
            return not self.options.tools
        return not (self.options.reply and isinstance(part, Failure))

    def session_id(self, path: str) -> str | int | None:
        """Return the session id that the server gave, if it gave one."""
        if path.startswith(IN_HEADER):
            return self.headers.get(path.removeprefix(IN_HEADER).strip()) or None
        found = self._search("session", path)
        ids = [one for one in (found if isinstance(found, list) else [found]) if type(one) in (str, int)]
        return next((one for one in reversed(ids) if one != ""), None)

    def not_found(self, what: str) -> AgentError:
        """Return an error that says what is missing, and shows the keys that the answer has."""
        return AgentError(f"{self.agent} {what}", self._keys + self.said)

    @property
    def _keys(self) -> str:
        keys = list(dict.fromkeys(_key_paths(self._data, "", _LEVELS_SHOWN)))
        shown = ", ".join(keys[:_KEYS_SHOWN]) + (", ..." if len(keys) > _KEYS_SHOWN else "")
        return f" Its keys are: {_quoted(shown, 4 * _LONGEST_QUOTE)}." if keys else ""

    @property
    def said(self) -> str:
        """The start of the answer, for a message. It is parsed first, since JSON's escapes could hide a secret."""
        return f" It said: {_quoted([event['data'] for event in self._events] or parsed(self.text))}"

    @cached_property
    def _events(self) -> list[Fields]:
        return split_stream(self.text, self.kind) if self.kind else as_events(self._data)

    @cached_property
    def _stream(self) -> Stream | None:
        if not (self.kind or self._events):
            return None
        by_path = (lambda number: self._has_text([self._data[number]])) if self.options.reply else None
        return read_stream(self._events, self.options.done is None, by_path)

    @cached_property
    def _data(self) -> Any:
        """What JMESPath reads: the JSON, or a stream's list of events."""
        if self.kind == "jsonl":
            return [event["data"] for event in self._events]
        return self._events if self.kind else parsed(self.text)

    def _search(self, key: str, path: str, data: Any = None) -> Any:
        try:
            return jmespath.search(path, self._data if data is None else data)
        except (JMESPathError, TypeError, RecursionError) as error:
            raise self.not_found(
                f"gave an answer that arm.{key} cannot read ({type(error).__name__})"
            ) from None

    def _by_path(self, path: str) -> list[str]:
        found = self._search("reply", path)
        pieces = [one for one in (found if isinstance(found, list) else [found]) if one is not None]
        if not all(isinstance(piece, str) for piece in pieces):
            raise self.not_found(f"gave something other than text at arm.reply ({path})")
        return pieces

    def _has_text(self, data: Any) -> bool:
        with suppress(JMESPathError, TypeError, RecursionError):
            return bool(self.options.reply) and any(as_list(jmespath.search(self.options.reply, data)))
        return False

    def _reported_error(self) -> Failure | None:
        if self.options.error:
            found = self._search("error", self.options.error)
        else:
            found = at(self._data, "error") or [
                event["data"] or "error"
                for event in self._events
                if not is_about_a_tool(name := name_of(event))
                and (at(event["data"], "error") or name.endswith("error") or event["event"] == "error")
            ]
        return Failure(reason="error", detail=_quoted(found)) if found else None

    def _cut_off(self) -> Failure | None:
        """Return a failure unless the answer is known to be whole."""
        done, stream = self.options.done, self._stream
        if failure := stream.failure if stream else bad_ending(folded(self._data), is_strict=False):
            return failure
        texts = [event["data"] for event in self._events if isinstance(event["data"], str)]
        has_json = len(texts) < len(self._events)
        if any(one != "[DONE]" if self.kind == "jsonl" else has_json and one[:1] == "{" for one in texts):
            return Failure(reason="truncated", detail="the stream broke off, or an event is not whole JSON")
        if done and done != AT_CLOSE:
            why = "" if self._is_done(done) else f"the answer ended before arm.done was true.{self._keys}"
        elif stream is None or (stream.has_ended and not (self.broke_off and stream.may_go_on)):
            why = ""
        else:
            why = "the stream broke off" if self.broke_off else "" if done else _END_UNKNOWN
        return Failure(reason="truncated", detail=why) if why else None

    def _is_done(self, path: str) -> bool:
        """Say whether `arm.done` is true. In a stream, it does not count before the last piece of text."""
        data = self._data
        if self._stream:
            last = next((n for n in reversed(range(len(data))) if self._has_text([data[n]])), 0)
            data = data[last:]
        found = self._search("done", path, data)
        # A path such as `[].done` gives a value for every event.
        return any(one is not False for one in found) if isinstance(found, list) else bool(found)

    def _tools(self, path: str) -> tuple[ToolUse, ...]:
        found = self._search("tools", path)
        calls = [found] if isinstance(found, dict) else found
        try:
            return reported_calls([_call(one) for one in calls] if isinstance(calls, list) else calls)
        except ValueError as error:
            raise self.not_found(f"gave, at arm.tools ({path}), {error}") from None


def _call(call: object) -> object:
    """Return the parts of a tool call that are stored. OpenAI's form has some of them under `function`."""
    if not isinstance(call, dict):
        return call
    parts = call | (call["function"] if isinstance(call.get("function"), dict) else {})
    kept = {key: parts[key] for key in ("name", "arguments", "result", "step") if parts.get(key) is not None}
    return kept | {"error": has_failed(folded(parts))}


def _key_paths(value: object, path: str, levels: int) -> Iterator[str]:
    """Yield the JMESPath of each value in the data."""
    if levels and value and isinstance(value, dict):
        for key, part in value.items():
            yield from _key_paths(part, f"{path}.{key}" if path else key, levels - 1)
    elif levels and value and isinstance(value, list):
        for part in value:
            yield from _key_paths(part, f"{path}[]", levels - 1)
    elif path:
        yield path


def _quoted(value: object, longest: int = _LONGEST_QUOTE) -> str:
    return hide_secrets(as_text(value))[:longest]
