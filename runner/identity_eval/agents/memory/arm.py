"""The memory arm: the reference stateful subject."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from pydantic import Field, field_validator

from identity_eval.agents.contract import Arm, ProbeMode, Setup
from identity_eval.agents.journal import JOURNAL_TOOLS
from identity_eval.agents.memory.agent import SURFACES, MemoryAgent
from identity_eval.agents.memory.store import Store, Surface
from identity_eval.core.schema import AnyCase
from identity_eval.models.config import ModelConfig
from identity_eval.models.embeddings import MINILM


class MemoryArm(Arm):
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

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator[MemoryAgent]:
        agent = MemoryAgent(self, setup, Store(setup.state_dir))
        try:
            yield agent
        finally:
            await agent.settle()

    def calls_per_turn(self, work_tools: bool) -> float:
        return 2 if work_tools else 1

    @property
    def probe_modes(self) -> tuple[ProbeMode, ...]:
        return ("inline", "native", "fork")

    @property
    def tool_names(self) -> tuple[str, ...]:
        return JOURNAL_TOOLS

    def identity(self) -> object:
        return self.model_dump(mode="json") | {"embedding": self.embedding.identity()}
