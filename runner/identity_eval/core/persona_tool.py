"""A tool that a persona is offered in a test."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from identity_eval.core.json_schema import valid_schema
from identity_eval.core.schema import Authored

# The key in `Reply.signals` with which an arm says that it offered the persona's tools.
TOOLS_OFFERED = "tools_offered"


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
