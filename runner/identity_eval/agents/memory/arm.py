"""The memory arm, which is the reference example of an agent with state."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from identity_eval.agents.contract import Arm, ProbeMode, Setup
from identity_eval.agents.journal import JOURNAL_TOOLS
from identity_eval.agents.memory.agent import MemoryAgent
from identity_eval.agents.memory.options import MemoryOptions
from identity_eval.agents.memory.store import Store


class MemoryArm(MemoryOptions, Arm):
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
