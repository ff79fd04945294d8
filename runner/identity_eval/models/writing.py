"""Asks a model about quoted data, and reads the JSON object that it writes back."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import jsonschema
from pydantic import BaseModel, ValidationError

from identity_eval.core.errors import CellError
from identity_eval.core.schema import derive_seed
from identity_eval.core.text.model_output import json_objects
from identity_eval.models.plain_json import Json
from identity_eval.models.types import Completion, Model, Request

T = TypeVar("T")
Shape = TypeVar("Shape", bound=BaseModel)

_ATTEMPTS = 2
# A server would read `<|im_end|>` and its like as the end of the quoted text.
_CONTROL_TOKEN = re.compile(r"<(?=[|｜]|/?s>|(?:start|end)_of_turn>)|\[(?=/?INST\])")


def as_data(quoted: Mapping[str, object]) -> str:
    """Return the texts as one JSON object, which nothing in them can break out of."""
    data = json.dumps(dict(quoted), ensure_ascii=False)
    return _CONTROL_TOKEN.sub(lambda found: f"\\u{ord(found[0]):04x}", data)


async def ask_about(
    model: Model,
    instructions: str,
    data: Mapping[str, object],
    seed: int,
    schema: Json | None = None,
    question: str = "",
) -> Completion:
    """Make one call, in which `data` is quoted so that it stays apart from the instructions and the question."""
    asked = f"{as_data(data)}\n\n{question}".strip()
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": asked}]
    return await model.complete(Request(messages, seed, schema=schema))


def only_object(answer: Completion, validated: Callable[[Json], T]) -> T | None:
    """Return the one object in a whole answer that passes validation, or None if there is not exactly one."""
    fitting = []
    for found in json_objects(answer.text):
        with suppress(ValidationError, jsonschema.ValidationError):
            fitting.append(validated(found))
    return fitting[0] if len(fitting) == 1 and not answer.failure else None


async def write_object(
    writer: Model, instructions: str, data: Mapping[str, Any], fields: Mapping[str, Any], seed: int = 0
) -> dict[str, Any] | None:
    """Ask the model for one JSON object, and return it only if it has the right shape.

    `fields` gives the JSON Schema of each key, and `data` is quoted to the model as JSON. A refusal, a note
    or an answer that was cut off has the wrong shape, and gives None. A failed call raises `CellError`.
    """
    schema = object_schema(fields)

    def validated(found: Json) -> Json:
        jsonschema.Draft202012Validator(schema | {"additionalProperties": True}).validate(found)
        return found

    for attempt in range(_ATTEMPTS):
        answer = await ask_about(writer, instructions, data, derive_seed(seed, attempt), schema)
        if answer.failure and answer.failure.reason == "error":
            raise CellError(f"{writer.config.label} failed as the writer ({answer.failure})")
        if (written := only_object(answer, validated)) is not None:
            return written
    return None


async def write_as(
    shape: type[Shape], writer: Model, instructions: str, data: Mapping[str, Any], seed: int = 0
) -> Shape | None:
    """Do the same as `write_object`, with the fields of a pydantic model."""
    written = await write_object(writer, instructions, data, schema_of(shape)["properties"], seed)
    return None if written is None else shape.model_validate(written)


@cache
def schema_of(shape: type[BaseModel]) -> Json:
    """Return a pydantic model's JSON Schema, with only types and choices, as every provider accepts it."""
    whole = shape.model_json_schema()

    def plain(part: Json) -> Json:
        if "$ref" in part:
            return plain(whole["$defs"][part["$ref"].rpartition("/")[2]])
        if "properties" in part:
            return object_schema({name: plain(field) for name, field in part["properties"].items()})
        if "items" in part:
            return {"type": "array", "items": plain(part["items"])}
        return {key: part[key] for key in ("type", "enum") if key in part}

    return plain(whole)


def object_schema(fields: Mapping[str, Any]) -> Json:
    """Return the JSON Schema of an object that has exactly these fields."""
    return {
        "type": "object",
        "properties": dict(fields),
        "required": [*fields],
        "additionalProperties": False,
    }
