"""The one form into which every format is read, and the helpers that find a field however it is spelt."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from identity_eval.core.exchange import Failure, ToolUse
from identity_eval.core.text.model_output import well_formed

USER, ASSISTANT, TOOL, SYSTEM = "user", "assistant", "tool", "system"

_SORTED_JSON = json.JSONEncoder(sort_keys=True)

Fields = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    has_citations: bool = False


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    use: ToolUse
    # True for a second account of a call, such as a span, which a message may hold too.
    is_echo: bool = False
    # Calls with the same step were made at once, even if each has its result beside it.
    step: object = None


@dataclass(frozen=True, slots=True)
class ToolResult:
    id: str
    name: str
    text: str
    is_error: bool


@dataclass(frozen=True, slots=True)
class Skipped:
    """Content that no trait is about. `kind` is in the plural."""

    kind: str
    reasoning: str = ""


@dataclass(frozen=True, slots=True)
class Mention:
    """What looks like a call, in a field that no reader took. It is lost, unless the call is read elsewhere."""

    use: ToolUse
    field: str


# A `Failure` stands for content that may hold a break but was cut off or not understood.
Part = Text | Call | ToolResult | Skipped | Mention | Failure
STEP = Skipped("marks between steps")


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    text: str = ""
    # All its parts that are not text.
    parts: tuple[Part, ...] = ()
    id: str = ""

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def key(self) -> tuple[str, ...]:
        """What a copy of this message has in common with it."""
        calls = sorted({signature(call.use) for call in self.calls}) if self.parts else ()
        return self.role, self.text.strip(), *calls


def signature(use: ToolUse) -> str:
    return f"{use.name}{_SORTED_JSON.encode(use.arguments)}"


def squashed(text: str) -> str:
    return "".join(text.split())


def runs_on(before: str, after: str) -> bool:
    """Say whether two pieces of text were cut from one sentence, as the spaces between them show."""
    return bool(before and after) and (before.endswith(" ") or after[0] in " ,.;:!?)")


def unread(what: str) -> Failure:
    return Failure(reason="unreadable", detail=well_formed(what))


NAMELESS_CALL = unread("a tool call with no name")


def since_last_asked(messages: list[Message]) -> list[Message]:
    """Return the messages that follow the user's last one."""
    return messages[max((n + 1 for n, one in enumerate(messages) if one.role == USER), default=0) :]


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Return a name in lower case without separators, so that `toolCalls` and `tool_calls` are the same."""
    return re.sub(r"[\s_.-]", "", name.lower())


def folded(data: object) -> Fields:
    """Return an object's fields by their plain names. Anything else has none."""
    return {plain(key): value for key, value in data.items()} if isinstance(data, dict) else {}


def first(fields: Fields, *names: str) -> Any:
    """Return the value of the first of these fields that is filled in, or None."""
    for name in names:
        if (value := fields.get(name)) is not None and value != "":
            return value
    return None


def text_of(fields: Fields, *names: str) -> str:
    return "" if (value := first(fields, *names)) is None else well_formed(str(value))


def as_list(value: Any) -> Iterable[Any]:
    return value if isinstance(value, list) else () if value in (None, "") else (value,)


def decoded(value: Any) -> Any:
    """Return the list or object that a text holds as JSON, as exports often have it. Other values are unchanged."""
    if isinstance(value, str) and re.match(r'\s*(\{\s*"|\[\s*[\[{\]])', value):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
