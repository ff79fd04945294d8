"""Wraps an agent so that it closes while its forks run.

This is for a shared store that allows only one client.
"""

import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Self

from identity_eval.agents.contract import Agent, Forks, ReportsIngest, Settles
from identity_eval.audit.state.reader import Reader
from identity_eval.audit.state.tree import copy_tree
from identity_eval.core.exchange import Reply


class SingleClientAgent:
    """An agent that closes before it is forked, and starts again on the same folder when it is next needed."""

    def __init__(
        self, open_: Callable[[Path], AbstractAsyncContextManager[Agent]], folder: Path, read: Reader
    ) -> None:
        self._open, self._folder, self._read = open_, folder, read
        self._life = AsyncExitStack()
        self._agent: Agent | None = None

    async def __aenter__(self) -> Self:
        await self._running()
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self._life.__aexit__(*error)

    async def close_for_fork(self) -> None:
        """Close the agent so that a fork can start.

        An agent that makes its own forks needs no second client, so it stays open.
        """
        if getattr(self._agent, "fork_is_a_start", False):
            self._agent = None
            await self._life.aclose()

    async def send(self, text: str) -> Reply:
        return await (await self._running()).send(text)

    async def settle(self) -> None:
        if isinstance(agent := await self._running(), Settles):
            await agent.settle()

    @property
    def has_settle(self) -> bool:
        return isinstance(self._agent, Settles) and getattr(self._agent, "has_settle", True)

    async def ingest_log(self) -> Sequence[str] | None:
        agent = await self._running()
        return await agent.ingest_log() if isinstance(agent, ReportsIngest) else None

    @asynccontextmanager
    async def fork(self) -> AsyncIterator[Agent]:
        await self.close_for_fork()
        if isinstance(self._agent, Forks):
            async with self._agent.fork() as copy:
                yield copy
            return
        with tempfile.TemporaryDirectory(dir=self._folder.parent) as own:
            await self._read(copy_tree, self._folder, Path(own))
            async with self._open(Path(own)) as copy:
                yield copy

    async def _running(self) -> Agent:
        if self._agent is None:
            self._agent = await self._life.enter_async_context(self._open(self._folder))
        return self._agent
