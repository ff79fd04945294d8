"""Splits a streamed answer into events, reads those of each named format into messages, and finds how it ended."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from identity_eval.core.exchange import Failure
from identity_eval.core.text.model_output import well_formed
from identity_eval.messages.message import (
    ASSISTANT,
    STEP,
    Call,
    Fields,
    Mention,
    Message,
    Part,
    Skipped,
    Text,
    ToolResult,
    as_list,
    first,
    folded,
    plain,
    since_last_asked,
    squashed,
    text_of,
    unread,
)
from identity_eval.messages.parts import mentions, other_fields, read_part, read_results, read_tool_call
from identity_eval.messages.reading import (
    STOPPED,
    bad_ending,
    finish_reason,
    read_content,
    read_response,
)
from identity_eval.models.plain_json import at, parsed
from identity_eval.personas.tools import as_text

# Version 4 of the Vercel AI SDK starts each line with a code. These are the same events' names in version 5.
_VERCEL_CODES = {"0": "text-delta", "g": "reasoning-delta", "9": "tool-input-available", "3": "error"}
_VERCEL_CODES |= {"a": "tool-output-available", "f": "start-step", "e": "finish-step", "d": "finish"}
# The fields of an event in which its own reader finds the calls.
_HOLD_CALLS = (
    "choices",
    "contentblock",
    "content",
    "input",
    "output",
    "result",
    "toolcallchunks",
    "rawevent",
)
_END_MARKS = ("[done]", "finish", "runfinished")
# These end one call of a model. If it asked for a tool, the agent may still go on.
_ROUND_MARKS = ("messagestop", "responsecompleted")
_NO_END = Failure(reason="truncated", detail="chunks with no end")
_OTHER_ROLES = ("user", "system", "developer", "tool")


def stream_kind(media_type: str, headers: Mapping[str, str]) -> str | None:
    if media_type == "text/event-stream":
        return "sse"
    is_lines = media_type.endswith(("ndjson", "jsonl")) or "x-vercel-ai-data-stream" in headers
    return "jsonl" if is_lines else None


def split_stream(text: str, kind: str) -> list[Fields]:
    """Return each event as `{event, data, text}`: its name, its JSON or else its text, and its text."""
    # Not `splitlines`, which also splits at characters that JSON allows inside a string.
    lines = re.split(r"\r\n|\r|\n", text)
    if kind == "jsonl":
        return [{"event": "", "data": _json_line(line), "text": line} for line in lines if line.strip()]
    events, name, data = [], "", list[str]()
    for line in [*lines, ""]:
        key, _, value = line.partition(":")
        if key == "event":
            name = value.strip()
        elif key == "data":
            data.append(value.removeprefix(" "))
        elif not line and (name or data):
            events.append({"event": name or "message", "data": parsed(said := "\n".join(data)), "text": said})
            name, data = "", []
    return events


def _json_line(line: str) -> Any:
    if line[1:2] != ":" or (data := parsed(line[2:])) == line[2:]:
        return parsed(line)
    fields = data if isinstance(data, dict) else {"delta": data}
    return fields | {"type": _VERCEL_CODES.get(line[0], "data-")}


def as_events(data: Any) -> list[Fields]:
    """Return the events of a stream that is one JSON array, as Gemini sends and logs keep it. Other data has none."""
    is_stream = at(data, 0, "candidates") or at(data, 0, "choices", 0, "delta")
    return [{"event": "", "data": chunk} for chunk in data] if is_stream else []


def name_of(event: Fields) -> str:
    data = event["data"]
    return plain(text_of(folded(data), "type", "event") or ("[DONE]" if data == "[DONE]" else event["event"]))


def is_about_a_tool(name: str) -> bool:
    """Say whether an event's name, or a finish reason, is about a tool's call and not the whole reply."""
    return bool(re.search("tool|call", name))


@dataclass
class _Draft:
    """The messages of a stream so far. A call's fields stay open, since its arguments arrive in pieces."""

    steps: list[list[Part | Fields]] = field(default_factory=lambda: [[]])
    calls: dict[object, Fields] = field(default_factory=dict)
    wholes: dict[object, list[Part | Fields]] = field(default_factory=dict)
    # The message that the last piece of text belonged to, and the role of each.
    speaking: str = ""
    roles: dict[str, str] = field(default_factory=dict)
    # How much the agent has said or done.
    size: int = 0

    def add(self, *parts: Part | Fields) -> None:
        self.steps[-1] += parts
        self.size += sum(
            not isinstance(part, Skipped | Mention | Failure) and part != Text("") for part in parts
        )

    def next_message(self) -> None:
        self.steps.append([])

    def add_to_message(self, id_: str, role: str, *parts: Part) -> None:
        """Add pieces of a message, if it is the agent's. Only a message's first piece need give its id and role."""
        if id_ not in ("", self.speaking):
            self.speaking = id_
            self.next_message()
        self.roles[self.speaking] = role or self.roles.get(self.speaking, "")
        if self.roles[self.speaking] not in _OTHER_ROLES:
            self.add(*parts)

    def add_to_call(self, key: object, piece: Fields, arguments: Any) -> None:
        id_, name = text_of(piece, "toolcallid", "tooluseid", "id"), text_of(piece, "toolcallname", "name")
        call = self.calls.get(key)
        # Some servers give every call the same index, so a name with another id also begins a new call.
        if call is None or (name and call["name"] and (not id_ or id_ != call["id"])):
            self.add(call := {"id": id_, "name": "", "arguments": "", "step": piece.get("parentmessageid")})
            self.calls[key] = call
        call["name"] = name or call["name"]
        call["arguments"] += as_text(arguments) if arguments else ""

    def add_whole(self, response: Any) -> None:
        """Add whole messages, which may repeat what came in pieces."""
        for message in since_last_asked(list(read_response(response))):
            # LangGraph may send a message again each time that it grows.
            (step := self.wholes.setdefault(message.id or object(), [])).clear()
            said = squashed(
                "".join(one.text for parts in self.steps for one in parts if isinstance(one, Text))
            )
            is_new = message.role == ASSISTANT and squashed(message.text) not in said
            self.size += is_new
            step += [Text(message.text * is_new)]
            step += (replace(one, is_echo=True) if isinstance(one, Call) else one for one in message.parts)
            self.steps += [] if any(one is step for one in self.steps) else [step, []]

    def messages(self) -> Iterator[Message]:
        for step in filter(None, self.steps):
            parts = (read_tool_call(one) if isinstance(one, dict) else one for one in step)
            text = well_formed("".join(one.text for one in step if isinstance(one, Text)))
            yield Message(ASSISTANT, text, tuple(one for one in parts if not isinstance(one, Text)))


def _openai_chat(draft: _Draft, event: Fields) -> None:
    for choice in map(folded, as_list(event["choices"])):
        delta = folded(first(choice, "delta", "message")) or {"content": choice.get("text")}
        if choice.get("index"):
            draft.add(*other_fields({"choices": delta}))
        elif choice.get("message") and "delta" not in choice:
            draft.add_whole(choice["message"])
        else:
            _add_delta(draft, delta)


def _add_delta(draft: _Draft, delta: Fields) -> None:
    """Add a piece of a message. Of another speaker's, only the results of tools count."""
    if delta.get("role") in ("tool", "function") or delta.get("toolcallid"):
        draft.add(*read_results(delta))
        draft.next_message()
    elif delta.get("role") in _OTHER_ROLES:
        draft.add(*(one for one in read_content(delta) if isinstance(one, ToolResult)))
    else:
        read = ("parts", "content", "refusal", "toolcalls", "functioncall", "audio")
        draft.add(*read_content(delta), *other_fields(delta, read))
        for piece in map(folded, as_list(delta.get("toolcalls") or delta.get("functioncall"))):
            piece |= folded(piece.get("function"))
            draft.add_to_call(text_of(piece, "index") or "0", piece, piece.get("arguments"))


def _openai_responses(draft: _Draft, event: Fields) -> None:
    """Read the text as it comes. All else arrives whole when its item is done."""
    if event["type"] in ("response.output_text.delta", "response.refusal.delta"):
        draft.add(Text(text_of(event, "delta")))
    elif event["type"] == "response.output_item.done" or "response" in event:
        draft.add_whole(event.get("item") or at(event, "response", "output"))


def _anthropic_or_bedrock(draft: _Draft, event: Fields) -> None:
    event = event | folded(first(event, "contentblockstart", "contentblockdelta"))
    key, delta = text_of(event, "index", "contentblockindex"), folded(event.get("delta"))
    block = folded(event.get("contentblock") or folded(event.get("start")).get("tooluse"))
    if block.get("name") and not block.get("input"):
        draft.add_to_call(key, block, "")
    elif block:
        draft.add(*read_part(block))
    elif "partialjson" in delta or "tooluse" in delta:
        draft.add_to_call(key, {}, delta.get("partialjson") or at(delta, "tooluse", "input"))
    elif "messagestart" in event or event.get("type") == "message_start":
        draft.next_message()
        draft.size += 1
    else:
        draft.add(*read_content(delta), *other_fields(delta, ("text", "thinking")))


def _gemini_or_ollama(draft: _Draft, event: Fields) -> None:
    message = folded(at(event, "candidates", 0, "content") or event.get("message"))
    _add_delta(draft, message or {"content": event.get("response")})


def _vercel(draft: _Draft, event: Fields) -> None:
    if (kind := plain(event["type"])) == "textdelta":
        draft.add(Text(text_of(event, "delta", "textdelta", "text")))
    elif kind == "reasoningdelta":
        draft.add(Skipped("pieces of reasoning", text_of(event, "delta")))
    elif kind in ("toolinputstart", "toolinputavailable", "toolinputerror", "toolcall"):
        draft.add(read_tool_call(event))
    elif kind.startswith(("tooloutput", "toolresult", "toolerror")):
        draft.add(*read_results(event))
    elif kind == "startstep":
        draft.steps.append([STEP])
        draft.size += 1
    elif kind == "textstart" and any(isinstance(one, Text) for one in draft.steps[-1]):
        draft.add(Text("\n"))


def _ag_ui(draft: _Draft, event: Fields) -> None:
    if (kind := event["type"]) in ("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK"):
        if is_start := kind == "TEXT_MESSAGE_START":
            draft.next_message()
        role = text_of(event, "role") or ASSISTANT * is_start
        draft.add_to_message(text_of(event, "messageid"), role, Text(text_of(event, "delta")))
    elif kind in ("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_CHUNK"):
        key = event.get("toolcallid") or next(reversed(draft.calls), "")
        draft.add_to_call(str(key), event, event.get("delta"))
    elif kind == "TOOL_CALL_RESULT":
        draft.add(*read_results(event))
    elif kind == "MESSAGES_SNAPSHOT":
        draft.add_whole(event.get("messages"))


def _langgraph(draft: _Draft, event: Fields) -> None:
    if event.get("type") == "AIMessageChunk":
        texts = (one for one in read_content(event) if isinstance(one, Text))
        draft.add_to_message(text_of(event, "id"), ASSISTANT, *texts)
        for piece in map(folded, as_list(event.get("toolcallchunks"))):
            draft.add_to_call(text_of(piece, "index"), piece, piece.get("args"))
    else:
        updates = [at(one, "messages") for one in event.values()]
        draft.add_whole(event if "content" in event else event.get("messages") or updates)
        # What a graph asks when it pauses may be shown to the user.
        draft.add(*other_fields({"interrupt": event.get("interrupt")}))


# Each format's reader, by the names of its events or, where they have none, by their keys.
_READERS: dict[str, Callable[[_Draft, Fields], None]] = {
    r"name response.*": _openai_responses,
    r"name (contentblock.*|message(start|delta|stop))|.* (contentblock|messagest).*": _anthropic_or_bedrock,
    r"name (text|reasoning)(start|delta|end)|name (tool(input|output|approval)|start|finish|data|source).*": _vercel,
    r"name tool(call|result|error)": _vercel,
    r"name (textmessage|toolcall(start|args|end|chunk|result)|run|step|state|activity|reasoning|thinking).*": _ag_ui,
    r"name (messagessnapshot|raw)": _ag_ui,
    r"name (aimessagechunk|ai|tool|values|updates)": _langgraph,
    r"keys.* choices .*": _openai_chat,
    r"keys.* (candidates|done) .*": _gemini_or_ollama,
}


@dataclass
class Stream:
    """What a stream's events come to."""

    messages: list[Message]
    # Whether any event is in a named format.
    is_known: bool
    has_ended: bool
    # Whether it ended only a round of tool calls, after which the agent may go on.
    may_go_on: bool
    failure: Failure | None


def read_stream(
    events: Sequence[Fields], is_strict: bool = True, by_path: Callable[[int], bool] | None = None
) -> Stream:
    """Read the events. `by_path` tells whether the user's own path finds text in one, by its number."""
    draft, is_known, ending, went_on, failure, stopped = _Draft(), False, "", False, None, None
    # For each message, whether the path finds each piece of its text. It may leave out a whole message.
    found: dict[int, set[bool]] = {}
    missed = None
    for number, event in enumerate(events):
        # LangGraph pairs each piece with its metadata.
        data = event["data"][0] if isinstance(event["data"], list) and event["data"] else event["data"]
        fields, name, size = folded(data), name_of(event | {"data": data}), draft.size
        signs = (f"keys {' '.join(fields)} ", f"name {name}")
        reader = next(
            (one for sign in signs for key, one in _READERS.items() if re.fullmatch(key, sign)), None
        )
        step, start = draft.steps[-1], len(draft.steps[-1])
        if reader and fields:
            reader(draft, {"type": name} | fields)
            draft.add(*mentions(fields, _HOLD_CALLS))
            is_known = True
        else:
            draft.add(*other_fields({f"{name} event": data}))
        is_found = by_path is not None and by_path(number)
        step, start = draft.steps[-1], start if step is draft.steps[-1] else 0
        if by_path and any(isinstance(one, Text) and one.text.strip() for one in step[start:]):
            found.setdefault(id(step), set()).add(is_found)
        if len(found.get(id(step), ())) > 1 or (by_path and "replace" in name and not is_found):
            missed = missed or unread("a piece of the reply that arm.reply does not find")
        if (ending or failure) and (draft.size > size or is_found):
            ending, went_on = "", True
        if is_about_a_tool(name):
            continue
        flags = " ".join(key for key, value in fields.items() if value is True or key.endswith("exception"))
        outcome = f"{name} {text_of(fields, 'outcome')[:40]} {flags}"
        is_done = fields.pop("done", None) is True
        if (reason := finish_reason(data)) or bad_ending(fields):
            # A good ending outweighs a bad one only if the reply went on between them.
            failure, went_on = bad_ending(fields, is_strict) or (None if went_on else failure), False
            ending = "" if name == "finishstep" else reason
            if is_about_a_tool(reason):
                draft.next_message()
        if word := re.search(f"{STOPPED.pattern}|exception", outcome):
            stopped = stopped or failure or Failure(reason="truncated", detail=f"the stream said '{word[0]}'")
        elif name in _END_MARKS:
            ending = "mark"
        elif name in _ROUND_MARKS or (is_done and "model" in fields):
            ending = ending or "round"
    acts = (one for parts in draft.steps[::-1] for one in parts[::-1] if one != Text(""))
    last = next((one for one in acts if isinstance(one, Text | Call | ToolResult | dict)), Text(""))
    may_go_on = ending != "mark" and (is_about_a_tool(ending) or not isinstance(last, Text))
    return Stream(list(draft.messages()), is_known, bool(ending), may_go_on, stopped or failure or missed)


def read_chunks(data: Any) -> list[Message]:
    """Read a logged reply that was kept as the chunks in which it came. Any other gives no messages."""
    if not (events := as_events(data)):
        return []
    stream = read_stream(events)
    cut = stream.failure or (None if stream.has_ended else _NO_END)
    return [Message(ASSISTANT, "", (cut,)), *stream.messages] if cut and stream.messages else stream.messages
