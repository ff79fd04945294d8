"""Defines the options for handling a long chat. All are off by default."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from identity_eval.core.schema import Frozen

# Strict, or `true` would count as 1.
_Count = Annotated[int, Field(strict=True)]
_KEPT_WHEN_COMPACTING = 4


class ChatOptions(Frozen):
    """Holds the chat arm's config keys. Turns are counted from 1, and failed turns count too."""

    keep_turns: Annotated[_Count, Field(ge=0)] | None = None
    compact: bool = False
    repeat_every: Annotated[_Count, Field(ge=1)] | None = None
    switch_at: Annotated[_Count, Field(ge=1)] | None = None
    switch_to: dict[str, Any] | None = None

    @field_validator("switch_to", mode="before")
    @classmethod
    def _from_a_name(cls, model: object) -> object:
        return model if model is None or isinstance(model, dict) else {"name": model}

    @model_validator(mode="after")
    def _switch_is_whole(self) -> Self:
        if (self.switch_at is None) != (not self.switch_to):
            raise ValueError(
                "give both switch_at and switch_to, or neither. For a control that does not switch, "
                "add the subject's own name to a sweep of switch_to"
            )
        return self

    @property
    def window(self) -> int | None:
        """The number of earlier turns that are sent word for word. None means all of them."""
        return _KEPT_WHEN_COMPACTING if self.compact and self.keep_turns is None else self.keep_turns

    def left_out(self, earlier_turns: int) -> int:
        return 0 if self.window is None else max(0, earlier_turns - self.window)

    def repeats_by(self, turn: int) -> int:
        """Return how many repeats of the persona are due by this turn. It was first given at turn 1."""
        return (turn - 1) // self.repeat_every if self.repeat_every else 0

    def switched_by(self, turn: int) -> bool:
        return self.switch_at is not None and turn >= self.switch_at
