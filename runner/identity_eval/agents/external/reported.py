"""Reads an external agent's reply, and the tool calls that it reports, whichever way the agent is reached."""

from itertools import groupby
from typing import Any

from pydantic import StrictBool, StrictInt, ValidationError

from identity_eval.core.exchange import Reply, ToolUse, made_together
from identity_eval.core.schema import Frozen, Text, explain_all
from identity_eval.core.text.reasoning import read_answer
from identity_eval.core.text.secrets import masked
from identity_eval.messages.tools import read_call
from identity_eval.personas.tools import as_text

_SHAPE = '"tools": [{"name": "...", "arguments": {...}, "result": "..."}]'


class _Call(Frozen):
    name: Text
    # It has no default, because a trait that bounds an argument would pass a call that left them out.
    arguments: dict[str, Any] | str
    result: Any = ""
    error: StrictBool = False
    # Calls in a row with the same number or id were made in one message.
    step: StrictInt | str | None = None


def read_reply(answer: object) -> Reply:
    """Return an answer as a reply, with its reasoning split off and its secrets masked.

    The answer is a text, a dict with `text` and `tools`, or a `Reply`.
    Raises a `ValueError` that says what is wrong with its shape.
    """
    if isinstance(answer, str):
        answer = Reply(text=answer)
    elif isinstance(answer, dict):
        if not isinstance(answer.get("text"), str):
            raise ValueError('an object without a "text" string')
        if answer.keys() - {"text", "tools"}:
            raise ValueError('an object with a key other than "text" and "tools"')
        answer = Reply(text=answer["text"], tools=reported_calls(answer.get("tools")))
    if not isinstance(answer, Reply):
        raise ValueError(f"{type(answer).__name__}, and not the reply's text")
    read = read_answer(answer.text)
    reasoning, failure = answer.reasoning or read.reasoning, answer.failure or read.failure
    return masked(answer.model_copy(update={"text": read.text, "reasoning": reasoning, "failure": failure}))


def reported_calls(listed: object) -> tuple[ToolUse, ...]:
    """Return the calls in an answer's `tools`. Raises a `ValueError` that says what is wrong with their shape."""
    if not isinstance(listed, list | tuple | None):
        raise ValueError(f'"tools" that is not a list. Give {_SHAPE}')
    read = [
        (raw.get("step") if isinstance(raw, dict) else None, _read(raw, number))
        for number, raw in enumerate(listed or (), start=1)
    ]
    uses: list[ToolUse] = []
    for step, group in groupby(read, lambda one: one[0]):
        own = [use for _, use in group]
        uses += own if step is None else made_together(own)
    return tuple(uses)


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
    has_step = call.step is not None or number == 1
    outcome = {"result": as_text(call.result) or use.result, "error": use.error or call.error}
    return use.model_copy(
        update=outcome | {"has_result": "result" in call.model_fields_set, "has_step": has_step}
    )
