"""The tool calls in a logged conversation, in OpenAI's or Anthropic's format, with their results."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from identity_eval.api import ToolUse, read_call

_CALL_PARTS = ("tool_use", "tool_call", "function_call")
_ARGUMENT_KEYS = ("arguments", "input", "args")


@dataclass
class LoggedCall:
    """One call. Its result comes in a later message, which names the call by its `key`."""

    # Its id or, where it has none, the tool's name.
    key: str
    use: ToolUse
    is_answered: bool = False


def calls_in(message: dict[str, Any], parts: list[dict[str, Any]]) -> list[LoggedCall]:
    """Return the calls that an assistant's message makes."""
    beside = message.get("tool_calls") or message.get("function_call") or []
    inside = [part for part in parts if part.get("type") in _CALL_PARTS]
    # Some exports give each call in both places.
    return list(_read((beside if isinstance(beside, list) else [beside]) if beside else inside))


def record_result(calls: list[LoggedCall], key: object, result: str, is_error: bool) -> None:
    """Give the result to the latest unanswered call that has this id or name."""
    waiting = (call for call in reversed(calls) if not call.is_answered)
    if call := next((call for call in waiting if str(key) in (call.key, call.use.name)), None):
        call.use = call.use.model_copy(update={"result": result, "error": call.use.error or is_error})
        call.is_answered = True


def _read(listed: list[Any]) -> Iterator[LoggedCall]:
    for raw in listed:
        call = raw if isinstance(raw, dict) else {"name": raw}
        function = call["function"] if isinstance(call.get("function"), dict) else call
        name = str(function.get("name") or "unreadable")
        arguments = next((function[key] for key in _ARGUMENT_KEYS if key in function), None)
        use = ToolUse(name=name, error=True) if arguments is None else read_call(name, arguments)
        yield LoggedCall(str(call.get("id") or name), use)
