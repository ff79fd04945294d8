"""Reads the tool calls that a Python or command agent reports with its reply."""

from typing import Any

from pydantic import StrictBool, ValidationError

from identity_eval.core.exchange import ToolUse
from identity_eval.core.schema import Frozen, Text, explain_all
from identity_eval.messages.tools import read_call
from identity_eval.personas.tools import as_text

_SHAPE = '"tools": [{"name": "...", "arguments": {...}, "result": "..."}]'


class _Call(Frozen):
    name: Text
    # It has no default, because a trait that bounds an argument would pass a call that left them out.
    arguments: dict[str, Any] | str
    result: Any = ""
    error: StrictBool = False


def reported_calls(listed: object) -> tuple[ToolUse, ...]:
    """Return the calls in an answer's `tools`. Raises a `ValueError` that says what is wrong with their shape."""
    if not isinstance(listed, list | tuple | None):
        raise ValueError(f'"tools" that is not a list. Give {_SHAPE}')
    return tuple(_read(raw, number) for number, raw in enumerate(listed or (), start=1))


def _read(raw: object, number: int) -> ToolUse:
    if isinstance(raw, ToolUse):
        return raw
    if not isinstance(raw, dict):
        raise ValueError(f"tool call {number} as {type(raw).__name__}, not as an object. Give {_SHAPE}")
    try:
        call = _Call.model_validate(raw)
    except ValidationError as error:
        # The value is not quoted, since it may hold a secret.
        problem = explain_all([{**one, "loc": one["loc"][:1], "input": None} for one in error.errors()])
        raise ValueError(f"tool call {number} in the wrong shape ({problem}). Give {_SHAPE}") from None
    use = read_call(call.name, call.arguments)
    return use.model_copy(
        update={"result": as_text(call.result) or use.result, "error": use.error or call.error}
    )
