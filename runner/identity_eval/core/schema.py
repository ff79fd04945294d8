"""Defines the base types for validating config and data, and helpers for hashes and error messages."""

import difflib
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    StringConstraints,
    model_serializer,
    model_validator,
)
from pydantic_core import ErrorDetails, to_jsonable_python

from identity_eval.core.paths import user_path
from identity_eval.core.private import hide_private, reference, variable_of

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
UserPath = Annotated[Path, AfterValidator(lambda path: user_path(path).absolute())]

# For closed sets of words that people type: Annotated[Literal["a", "b"], AnyCase].
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Frozen(BaseModel):
    """A pydantic base model that is immutable and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Authored(Frozen):
    """A base model for data that people type into a file.

    Keys match in any letter case, and a number is accepted as text, for example as an id.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        folded: dict[str, Any] = {}
        for key, value in data.items():
            name = str(key).strip().lower()
            if name in folded:
                raise ValueError(f"the key '{name}' is given twice")
            folded[name] = value
        # A key left blank means the same as a key left out.
        return {k: v for k, v in folded.items() if v is not None or k not in cls.model_fields}


class Hashed(BaseModel):
    """A mixin for a model that is part of a cache key or fingerprint.

    A field outside `always_hashed` is left out of the dump while it is at its default. So adding a field does
    not change existing hashes.
    """

    # The fields that the first release hashed. Never add to this.
    always_hashed: ClassVar[frozenset[str]]

    @model_serializer(mode="wrap")
    def _without_new_defaults(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        return {
            name: value
            for name, value in write(self).items()
            if name in self.always_hashed
            or getattr(self, name) != fields[name].get_default(call_default_factory=True)
        }


def digest(*parts: object) -> str:
    """Return a stable SHA-256 hash of any values that pydantic can write as JSON."""
    text = json.dumps(parts, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()


def digest_of_words(lines: Iterable[str]) -> str:
    """Return the `digest` of the list of all words in the lines, without building that list."""
    hashed, separator = hashlib.sha256(b"[["), ""
    for line in lines:
        if words := line.split():
            hashed.update(f"{separator}{json.dumps(words)[1:-1]}".encode())
            separator = ", "
    hashed.update(b"]]")
    return hashed.hexdigest()


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten nested dictionaries into one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, dict) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def derive_seed(seed: int, *labels: object) -> int:
    """Derive a new seed from a seed and labels, such as a condition and a replicate.

    The result is small enough for every provider.
    """
    return int(digest(seed, *labels), 16) % (2**31 - 1)


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known name closest to `name`, or an empty string if none is close."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def explain(error: ErrorDetails, prefix: str = "") -> str:
    """Describe one validation error in plain words, starting with the key that caused it."""
    key = ".".join(str(part) for part in (prefix, *error["loc"]) if part != "")
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown key '{key}'"
    if error["type"] == "missing":
        return f"'{key}' is missing"
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] != "value_error" and isinstance(error["input"], str | int | float):
        given = str(error["input"])
        # A value that its setting refuses may be a secret, also where the setting is public.
        shown = reference(variable_of[given]) if given in variable_of else hide_private(given)
        message += f", not {shown[:60]!r}"
    return f"{key}: {message}" if key else message


def explain_all(errors: list[ErrorDetails], prefix: str = "") -> str:
    """Describe the first few validation errors.

    One is not enough, because a misspelt key is both an unknown key and a missing one.
    """
    return "; ".join(explain(error, prefix) for error in errors[:3])
