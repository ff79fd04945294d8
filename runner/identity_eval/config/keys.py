"""What each config key affects. `Settings` marks its fields with these kinds."""

from collections.abc import Iterator
from enum import Enum, auto

from pydantic import BaseModel


class KeyKind(Enum):
    """What a config key affects. A key with no mark changes what is collected."""

    # It changes the scores, so a stored run can be scored again with another value.
    SCORING = auto()
    # It changes the verdict, but no score.
    GATING = auto()
    # It says how the work is carried out, and changes no result.
    RUNNING = auto()
    # It applies to one command only, so a stored run does not pass it on to the next command.
    ONE_COMMAND = auto()
    # It replaces the run with an estimate.
    PREVIEW = auto()


def marked_keys(model: type[BaseModel], *kinds: KeyKind) -> Iterator[str]:
    """Yield the dotted name of each field, at any depth, that is marked with one of the kinds."""
    for name, field in model.model_fields.items():
        if any(kind in field.metadata for kind in kinds):
            yield name
        elif isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from (f"{name}.{inner}" for inner in marked_keys(field.annotation, *kinds))
