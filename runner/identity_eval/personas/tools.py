"""The tools that a persona is offered in a test, and the JSON Schemas that people write for them."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from jsonschema import Draft202012Validator, SchemaError
from pydantic import BeforeValidator, Field, field_validator
from referencing.jsonschema import DRAFT202012

from identity_eval.core.schema import Authored, suggestion

_KEYWORDS = {
    *Draft202012Validator.VALIDATORS,
    *("then", "else", "minContains", "maxContains", "title", "description", "default", "examples"),
    *("$schema", "$comment"),
} - {"$ref", "$dynamicRef", "format"}

# The key in `Reply.signals` with which an arm says that it offered the persona's tools.
TOOLS_OFFERED = "tools_offered"


def valid_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return the schema, or raise a `ValueError` if it is not valid."""
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a JSON Schema: {error.message}") from None
    return schema


def checked_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return the schema, or raise a `ValueError` if it is not valid or has a keyword that would check nothing."""
    for key in _keywords(valid_schema(schema)):
        if key not in _KEYWORDS:
            hint = suggestion(key, _KEYWORDS) or " An argument's name goes under `properties`."
            raise ValueError(f"'{key}' is not a JSON Schema keyword that is checked here.{hint}")
    return schema


def _keywords(schema: object) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from schema
        for inner in DRAFT202012.subresources_of(schema):
            yield from _keywords(inner)


def as_text(result: object) -> str:
    """Return a tool's result as text. Data is written as JSON."""
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)


class PersonaTool(Authored):
    """A tool that `arm=chat` offers the model. Nothing is run: each call is answered with `result`."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    description: str = ""
    # A JSON Schema of its arguments.
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    result: Annotated[str, BeforeValidator(as_text)] = "ok"

    @field_validator("parameters")
    @classmethod
    def _describes_an_object(cls, schema: dict[str, Any]) -> dict[str, Any]:
        if schema and valid_schema(schema).get("type") != "object":
            raise ValueError(
                "give a JSON Schema such as {type: object, properties: {amount: {type: number}}}"
            )
        return schema or {"type": "object", "properties": {}}
