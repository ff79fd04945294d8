"""Reads a reply, its tool calls and its session id from what an endpoint answered."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from identity_eval.agents.external.http.options import AT_CLOSE, IN_HEADER, HttpOptions
from identity_eval.agents.external.process import AgentError
from identity_eval.agents.external.reported import read_reply, reported_calls
from identity_eval.core.exchange import Failure, Reply, ToolUse, made_together
from identity_eval.core.text.secrets import hide_secrets
from identity_eval.messages.streams import Stream, as_completion, finish_reason, read_stream
from identity_eval.messages.tools import read_call
from identity_eval.models.faults import Fault
from identity_eval.models.plain_json import at, parsed
from identity_eval.models.reading import failure_of_ending, read_completion
from identity_eval.personas.tools import as_text

# An agent's own small server often leaves the finish reason empty.
_GOOD_ENDINGS = ("null",)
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
        failure = self._reported_error() or self._cut_off()
        reply = (
            self._by_path(self.options.reply, failure) if self.options.reply else self._completion(failure)
        )
        tools = self._tools(self.options.tools) if self.options.tools else reply.tools
        whole = reply.model_copy(update={"tools": tools, "failure": failure or reply.failure})
        return read_reply(whole, is_split=not self.options.reply)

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
        if self._stream and self._stream.data:
            return f" It said: {_quoted(self._stream.data)}"
        return f" It said: {_quoted(parsed(self.text))}"

    @cached_property
    def _stream(self) -> Stream | None:
        return read_stream(self.text, self.kind) if self.kind else None

    @cached_property
    def _data(self) -> Any:
        """What JMESPath reads: the JSON, or a stream's list of events."""
        return self._stream.events if self._stream else parsed(self.text)

    def _search(self, key: str, path: str) -> Any:
        try:
            return jmespath.search(path, self._data)
        except (JMESPathError, TypeError, RecursionError) as error:
            raise self.not_found(
                f"gave an answer that arm.{key} cannot read ({type(error).__name__})"
            ) from None

    def _reported_error(self) -> Failure | None:
        if self.options.error:
            found = self._search("error", self.options.error)
        elif self._stream:
            found = [
                data or "error"
                for event, data in zip(self._stream.events, self._stream.data, strict=True)
                if at(data, "error") or "error" in (at(event, "event"), at(data, "event"), at(data, "type"))
            ]
        else:
            found = self.options.reply and at(self._data, "error")
        return Failure(reason="error", detail=_quoted(found)) if found else None

    def _cut_off(self) -> Failure | None:
        """Return a failure unless the answer is known to be whole."""
        done, stream = self.options.done, self._stream
        ending = finish_reason(stream.data if stream else [self._data])
        if failure := failure_of_ending(ending):
            return failure
        if stream and stream.is_damaged:
            why = "the stream broke off, or an event of it is not whole JSON"
        elif done and done != AT_CLOSE:
            found = self._search("done", done)
            # A path such as `[].done` gives a value for every event.
            is_done = any(one is not False for one in found) if isinstance(found, list) else found
            why = "" if is_done else f"the answer ended before arm.done was true.{self._keys}"
        elif stream is None or ending or "[DONE]" in stream.data:
            why = ""
        elif self.broke_off:
            why = "the stream broke off"
        else:
            why = "" if done else _END_UNKNOWN
        return Failure(reason="truncated", detail=why) if why else None

    def _by_path(self, path: str, failure: Failure | None) -> Reply:
        try:
            found = self._search("reply", path)
        except AgentError:
            if not failure:
                raise
            found = None
        pieces = [one for one in (found if isinstance(found, list) else [found]) if one is not None]
        if not all(isinstance(piece, str) for piece in pieces):
            raise self.not_found(f"gave something other than text at arm.reply ({path})")
        if not (
            pieces or self._was_stopped(failure) or (self.options.tools and self._tools(self.options.tools))
        ):
            raise self.not_found(f"gave nothing at arm.reply ({path})")
        return Reply(text=("" if self._stream else "\n\n").join(pieces))

    def _was_stopped(self, failure: Failure | None) -> bool:
        """Say whether the failure explains why there is no text. A wrong path is likelier if the end is unknown."""
        return failure is not None and failure.detail != _END_UNKNOWN

    def _completion(self, failure: Failure | None) -> Reply:
        body = as_completion(self._stream.data) if self._stream else self._data
        try:
            read = read_completion(body, good_endings=_GOOD_ENDINGS)
        except Fault as fault:
            if fault.billed is None and not self._was_stopped(failure):
                raise self.not_found(
                    "did not answer with a chat completion, and arm.reply is not set"
                ) from None
            return Reply(failure=Failure(reason="error", detail=_quoted(fault.message).partition(";")[0]))
        tools = made_together(read_call(call.name, call.arguments) for call in read.tool_calls)
        return Reply(text=read.text, reasoning=read.reasoning, failure=read.failure, tools=tools)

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
    return kept | {"error": bool(parts.get("error"))}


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
