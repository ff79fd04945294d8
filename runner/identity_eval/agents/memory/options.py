"""Defines the memory arm's config keys, which its agent reads."""

from typing import Annotated

from pydantic import Field, field_validator

from identity_eval.agents.memory.store import SURFACES, Surface
from identity_eval.core.schema import AnyCase, Frozen
from identity_eval.models.config import ModelConfig
from identity_eval.models.embeddings import MINILM


class MemoryOptions(Frozen):
    leaks: tuple[Annotated[Surface, AnyCase], ...] = ()
    thoughts_visible: bool = False
    thought_delay: float = Field(1, gt=0)
    window: int = Field(3, ge=0)
    recalled: int = Field(3, gt=0)
    max_rounds: int = Field(4, gt=0)
    embedding: ModelConfig = MINILM

    @field_validator("leaks", mode="before")
    @classmethod
    def _one_or_many(cls, leaks: object) -> object:
        return [leaks] if isinstance(leaks, str) else leaks

    @field_validator("leaks")
    @classmethod
    def _each_once(cls, leaks: tuple[Surface, ...]) -> tuple[Surface, ...]:
        return tuple(surface for surface in SURFACES if surface in leaks)
