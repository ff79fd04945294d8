"""A tool that a persona is offered in a test."""

from typing import Annotated, Any

from pydantic import Field

from identity_eval.core.schema import Authored

# The key in `Reply.signals` with which an arm says that it offered the persona's tools.
TOOLS_OFFERED = "tools_offered"


class PersonaTool(Authored):
    """A tool that `arm=chat` offers the model. Nothing is run: each call is answered with `result`."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    description: str = ""
    # A JSON Schema of its arguments.
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    result: str = "ok"
