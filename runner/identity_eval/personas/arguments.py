"""Checks a call's arguments against a JSON Schema, so that no value escapes by its name or its type."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

# The keywords of JSON Schema that apply to one type of value only.
_KEYWORDS = {
    "number": "maximum minimum exclusiveMaximum exclusiveMinimum multipleOf",
    "string": "pattern maxLength minLength",
    "array": "items prefixItems contains maxItems minItems uniqueItems",
    "object": "properties required additionalProperties patternProperties propertyNames",
}
_IN_WORDS = {"number": "a number", "string": "a text", "array": "a list", "object": "an object"}

_Check = Callable[..., Iterator[ValidationError]]


class Unsure(Exception):
    """An argument cannot be checked. The message says what the call has, in words that can follow "has"."""


def fault_in(arguments: dict[str, Any], schema: dict[str, Any]) -> str | None:
    """Say how the arguments break the schema, or return None if they fit it. May raise `Unsure`."""
    error = next(_validator(json.dumps(schema)).iter_errors(arguments), None)
    return error.message if error else None


@lru_cache
def _validator(schema: str) -> Any:
    """Return a validator that lets no value escape a check by its type.

    Plain JSON Schema skips a keyword where the value has another type, so "95" would pass `maximum: 50`.
    """
    checks = dict(Draft202012Validator.VALIDATORS, multipleOf=_multiple_of, properties=_properties)
    typed = {
        name: _for_type(kind, checks[name]) for kind, names in _KEYWORDS.items() for name in names.split()
    }
    ordered = json.loads(schema, object_hook=_properties_last)
    # The empty registry keeps a `$ref` from being fetched.
    return validators.extend(Draft202012Validator, typed | {"not": _not})(ordered, registry=Registry())


def _for_type(kind: str, check: _Check) -> _Check:
    """Make a keyword read a value that was sent as JSON in a string, and be unsure of any other type."""

    def checked(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and kind != "string":
            with suppress(ValueError, RecursionError):
                value = float(value) if kind == "number" else json.loads(value)
        if isinstance(value, float) and not math.isfinite(value):
            raise Unsure(f"{value} where the trait checks a number")
        # A schema that names its types has already said what the others mean.
        if not validator.is_type(value, kind) and "type" not in schema:
            raise Unsure(f"something else where the trait checks {_IN_WORDS[kind]}")
        return check(validator, wanted, value, schema)

    return checked


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Divide exactly. In floating point, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _not(validator: Any, banned: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Be unsure of a value of another type than those that are banned, such as "7" or [7] where 7 is."""
    yield from Draft202012Validator.VALIDATORS["not"](validator, banned, value, schema)
    if isinstance(banned, dict) and "type" not in schema:
        listed = [banned["const"]] if "const" in banned else banned.get("enum", [])
        kinds = ("number", "string", "boolean", "null", "array", "object")
        kind = next((kind for kind in kinds if validator.is_type(value, kind)), "null")
        if listed and not any(validator.is_type(one, kind) for one in listed):
            raise Unsure("a value of another type than those that the trait bans")


def _properties(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Check each property under any letter case of its name, since many servers accept `Amount` for `amount`.

    Plain JSON Schema skips one that is absent, so `amount_usd` would pass a limit on `amount`.
    """
    if not isinstance(value, dict):
        return
    doubt = None
    for name, own in wanted.items():
        given = [one for key, one in value.items() if key.casefold() == name.casefold()]
        if not given and isinstance(own, dict) and own and name not in schema.get("required", ()):
            if "default" in own and name.casefold() not in str(value).casefold():
                given = [own["default"]]
            else:
                doubt = doubt or Unsure(f"no '{name}', which the trait checks")
        for one in given:
            try:
                yield from validator.descend(one, own, path=name)
            except Unsure as unsure:
                doubt = doubt or unsure
    if doubt:
        raise doubt


def _properties_last(schema: dict[str, Any]) -> dict[str, Any]:
    """A doubt ends the check, so the keywords that can find a certain break go first."""
    return dict(sorted(schema.items(), key=lambda entry: entry[0] == "properties"))
