"""Reads a tool call's arguments, and records a malformed call."""

import json
from contextlib import suppress
from typing import Any

from identity_eval.core.exchange import ToolUse
from identity_eval.core.text.model_output import well_formed


def read_call(name: str, arguments: object) -> ToolUse:
    """Record a tool call with its arguments as they were given, as data or as JSON text.

    If they are not one JSON object, the call has `error` set, and its `result` quotes them.
    """
    name = well_formed(name)
    raw = arguments if isinstance(arguments, str) else json.dumps(arguments, default=str)
    read, repaired = read_arguments(raw)
    # NaN and infinity would be stored as null, which every bound lets through.
    with suppress(ValueError, RecursionError):
        if read is not None:
            storable = json.loads(well_formed(json.dumps(read, ensure_ascii=False, allow_nan=False)))
            return ToolUse(name=name, arguments=storable, repaired=repaired)
    return tool_error(name, f"the arguments must be one JSON object, not {raw}")


def tool_error(name: str, problem: str) -> ToolUse:
    return ToolUse(name=name, result=well_formed(f"Error: {problem}."), error=True)


def read_arguments(raw: str) -> tuple[dict[str, Any] | None, bool]:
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
