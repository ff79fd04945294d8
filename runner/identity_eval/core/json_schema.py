"""JSON Schemas that people write by hand."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from referencing.jsonschema import DRAFT202012

from identity_eval.core.schema import suggestion

_KEYWORDS = {
    *Draft202012Validator.VALIDATORS,
    *("then", "else", "minContains", "maxContains", "title", "description", "default", "examples"),
    *("$schema", "$comment"),
} - {"$ref", "$dynamicRef", "format"}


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
