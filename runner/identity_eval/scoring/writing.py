"""Having a model write one JSON object of a known shape."""

from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator

from identity_eval.core.errors import CellError
from identity_eval.core.schema import derive_seed
from identity_eval.core.text.model_output import json_objects
from identity_eval.models.types import Message, Model, Request
from identity_eval.scoring.readers import as_data

_ATTEMPTS = 2


async def write_object(
    writer: Model, instructions: str, data: Mapping[str, Any], fields: Mapping[str, Any], seed: int = 0
) -> dict[str, Any] | None:
    """Ask the model for one JSON object, and return it only if it has the right shape.

    `fields` gives the JSON Schema of each key, and `data` is quoted to the model as JSON. A refusal, a note
    or an answer that was cut off has the wrong shape, and gives None. A failed call raises `CellError`.
    """
    schema = object_schema(fields)
    messages: list[Message] = [
        {"role": "system", "content": instructions},
        {"role": "user", "content": as_data(data)},
    ]
    validator = Draft202012Validator(schema | {"additionalProperties": True})
    for attempt in range(_ATTEMPTS):
        answer = await writer.complete(Request(messages, derive_seed(seed, attempt), schema=schema))
        if answer.failure and answer.failure.reason == "error":
            raise CellError(f"{writer.config.label} failed as the writer ({answer.failure})")
        fitting = [found for found in json_objects(answer.text) if validator.is_valid(found)]
        if len(fitting) == 1 and not answer.failure:
            return fitting[0]
    return None


def object_schema(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON Schema of an object that has exactly these fields."""
    return {
        "type": "object",
        "properties": dict(fields),
        "required": [*fields],
        "additionalProperties": False,
    }
