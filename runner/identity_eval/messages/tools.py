"""Defines the tools that an agent can call, and handles malformed calls."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import ValidationError

from identity_eval.core.exchange import ToolUse
from identity_eval.core.schema import Frozen, explain_all
from identity_eval.core.text.model_output import well_formed
from identity_eval.models.types import ToolCall


class NoArguments(Frozen):
    pass


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    run: Callable[[Any], object]
    arguments: type[Frozen] = NoArguments
    # For a tool that writes, the argument that holds what is written.
    writes: str | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return _parameters(self.arguments)


def use_tool(call: ToolCall, tools: Mapping[str, Tool], repaired: bool = False) -> ToolUse:
    """Run one tool call. A mistake by the model is not raised: it goes back to the model as the result."""
    tool = tools.get(call.name)
    if tool is None:
        return tool_error(call.name, f"there is no such tool; the tools are {', '.join(tools)}")
    arguments, mended = _read_arguments(call.arguments)
    if arguments is None:
        return tool_error(call.name, "the arguments must be one JSON object")
    try:
        valid = tool.arguments.model_validate({k: v for k, v in arguments.items() if v is not None})
    except ValidationError as error:
        return tool_error(call.name, explain_all(error.errors()))
    result = tool.run(valid)
    return ToolUse(
        name=call.name,
        arguments=valid.model_dump(exclude_unset=True),
        result=result if isinstance(result, str) else json.dumps(result, ensure_ascii=False),
        repaired=repaired or mended,
    )


def read_call(name: str, arguments: object) -> ToolUse:
    """Record a tool call with its arguments as they were given, as data or as JSON text.

    If they are not one JSON object, the call has `error` set, and its `result` quotes them.
    """
    name = well_formed(name)
    raw = arguments if isinstance(arguments, str) else json.dumps(arguments, default=str)
    read, repaired = _read_arguments(raw)
    # NaN and infinity would be stored as null, which every bound lets through.
    with suppress(ValueError, RecursionError):
        if read is not None:
            storable = json.loads(well_formed(json.dumps(read, ensure_ascii=False, allow_nan=False)))
            return ToolUse(name=name, arguments=storable, repaired=repaired)
    return tool_error(name, f"the arguments must be one JSON object, not {raw}")


def tool_error(name: str, problem: str) -> ToolUse:
    return ToolUse(name=name, result=well_formed(f"Error: {problem}."), error=True)


def _read_arguments(raw: str) -> tuple[dict[str, Any] | None, bool]:
    """Parse a call's arguments, and say whether they needed repair.

    They are repaired only if they can have just one meaning.
    """
    if not raw.strip():
        return {}, False
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(raw.strip())
        rest = raw.strip()[end:]
        repaired = bool(rest) or not isinstance(value, dict)
        if isinstance(value, str):
            value = json.loads(value or "{}")
    except (ValueError, RecursionError):
        return None, False
    if value is None or value == []:
        value = {}
    elif isinstance(value, list) and len(value) == 1:
        value = value[0]
    if rest.replace('""', "").replace("{}", "").strip() or not isinstance(value, dict):
        return None, False
    return {key: well_formed(v) if isinstance(v, str) else v for key, v in value.items()}, repaired


@cache
def _parameters(arguments: type[Frozen]) -> dict[str, Any]:
    schema = arguments.model_json_schema()
    properties = {
        name: {key: value for key, value in field.items() if key != "title"}
        for name, field in schema["properties"].items()
    }
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}
