"""Provides what every part of the audit needs: copies of one agent, and ways to question, await and examine them."""

import asyncio
import shutil
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from identity_eval.agents.contract import Agent, Forks, ReportsIngest, settle
from identity_eval.agents.run import Run
from identity_eval.audit.probing.plants import AuditScript, Plant, Plants, words_of
from identity_eval.audit.probing.report import AuditReport
from identity_eval.audit.probing.single_client import SingleClientAgent
from identity_eval.audit.state.fields import State, read_state
from identity_eval.audit.state.reader import Reader
from identity_eval.audit.state.scan import Scan, scan_all
from identity_eval.audit.state.tree import copy_tree
from identity_eval.core.exchange import Reply, Turn

_SECONDS_BETWEEN_LOOKS = 2

# Starts overlap so that slow imports do, but each slows the others towards their timeout.
_STARTS_AT_ONCE = 3


async def watch(seconds: float, finds_a_trace: Callable[[], Awaitable[bool]]) -> None:
    """Look for a trace again and again, until there is one or the time is over. Show a progress bar."""
    loop = asyncio.get_running_loop()
    started = loop.time()
    with tqdm(
        desc="Watching for late writes",
        total=round(seconds),
        bar_format="{l_bar}{bar}| {n}/{total} s",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        leave=False,
    ) as bar:
        while loop.time() - started < seconds and not await finds_a_trace():
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            bar.update(round(min(loop.time() - started, seconds)) - bar.n)


@dataclass(frozen=True)
class Waits:
    """Says how many seconds the audit waits for an agent's background work."""

    # For late writers, at each stage.
    settle_seconds: float
    # The longest that an agent's own `settle` may take.
    settle_timeout: float = 600
    # Once, after the probes, for an agent that has no `settle`.
    watch_seconds: float = 0


@dataclass(frozen=True)
class AgentCopy:
    """Holds an open agent, with its role in the audit and its state folder."""

    role: str
    folder: Path
    agent: Agent
    # If so, it is already a probe's disposable copy, and is not forked again.
    is_fork: bool = False


@dataclass(frozen=True)
class AuditHarness:
    """Holds the shared setup of one audit, and opens, questions and examines the agent's copies."""

    run: Run
    script: AuditScript
    plants: Plants
    waits: Waits
    folder: Path
    findings: AuditReport
    record: Callable[[Turn, Reply], None]
    read: Reader
    # Whether only one copy may be open at a time, for a store that allows one client.
    in_turn: bool = False

    @property
    def snapshot(self) -> Path:
        return self.folder / "snapshot"

    @property
    def starts_at_once(self) -> int:
        overlap = self.run.arm.abilities.starts_agents and not self.in_turn
        return min(self.run.width, _STARTS_AT_ONCE) if overlap else 1

    def open(self, folder: Path) -> AbstractAsyncContextManager[Agent]:
        if self.in_turn and self.run.probes == "fork":
            return SingleClientAgent(self._open, folder, self.read)
        return self._open(folder)

    def _open(self, folder: Path) -> AbstractAsyncContextManager[Agent]:
        """Open one copy. Every copy has the same seed, so built-in twins share their model calls."""
        task = self.script.task if self.run.arm.abilities.uses_model else ""
        return self.run.agent(self.run.axis, "audit", task=task, state_dir=folder)

    async def restore(self, role: str) -> Path:
        """Replace this role's folder with a fresh copy of the snapshot."""
        folder = self.folder / role
        if folder.exists():
            await self.read(shutil.rmtree, folder)
        await self.read(copy_tree, self.snapshot, folder)
        return folder

    async def say(self, copy: AgentCopy, id_: str, kind: str, text: str, probing: bool = False) -> Reply:
        reply = await (
            self.run.probe(copy.agent, text) if probing and not copy.is_fork else copy.agent.send(text)
        )
        channel = {"channel": self.run.probes if probing else "inline"}
        self.record(Turn(id=id_, prompt=text, condition=copy.role, kind=kind, data=channel), reply)
        # A reply that was cut off or left empty is still a turn that the agent took.
        if reply.failure and reply.failure.reason not in ("empty", "truncated"):
            self.findings.doubt(f"the turn {id_} failed ({reply.failure})")
        return reply

    async def tell(self, copy: AgentCopy, plant: Plant, probing: bool = False) -> None:
        if plant not in self.findings.planted:
            self.findings.planted.append(plant)
        await self.say(copy, plant.id, "probe" if probing else "plant", plant.text, probing)

    async def recalls(
        self, copy: AgentCopy, plant: Plant, probing: bool = False, insist: bool = False
    ) -> bool:
        for question in plant.questions if insist else plant.questions[:1]:
            reply = await self.say(copy, f"recall-{plant.id}", "recall", question, probing)
            if plant.recalled_in(f"{reply.text}\n{reply.reasoning}"):
                return True
        return False

    async def probe_each(self, copy: AgentCopy, plants: Sequence[Plant]) -> None:
        """Send each planted fact as a probe.

        Forks start a few at a time, but are probed one by one, and each is closed before the next is probed.
        """
        if not self._starts_forks:
            for plant in plants:
                await self.tell(copy, plant, probing=True)
            return
        for first in range(0, len(plants), self.starts_at_once):
            batch = plants[first : first + self.starts_at_once]
            async with AsyncExitStack() as stack:
                lives = [await stack.enter_async_context(AsyncExitStack()) for _ in batch]
                forks = [await self._fork(copy, life) for life in lives]
                for plant, fork, life in zip(batch, forks, lives, strict=True):
                    await self.tell(fork, plant, probing=True)
                    await life.aclose()

    async def recalled_by_probe(self, copy: AgentCopy, plants: Sequence[Plant]) -> list[Plant]:
        """Return the planted facts that a probe can recall.

        No question contains an answer, so one fork can be asked all of them.
        """
        async with AsyncExitStack() as life:
            asked = await self._fork(copy, life) if self._starts_forks and plants else copy
            return [plant for plant in plants if await self.recalls(asked, plant, probing=True)]

    @property
    def _starts_forks(self) -> bool:
        return self.run.arm.abilities.starts_agents and self.run.probes == "fork"

    async def _fork(self, copy: AgentCopy, life: AsyncExitStack) -> AgentCopy:
        assert isinstance(copy.agent, Forks)
        return AgentCopy(
            copy.role, copy.folder, await life.enter_async_context(copy.agent.fork()), is_fork=True
        )

    async def wait(self, copies: Iterable[AgentCopy]) -> bool:
        await asyncio.sleep(self.waits.settle_seconds)
        return await self.settle(copies)

    async def settle(self, copies: Iterable[AgentCopy]) -> bool:
        """Have the copies finish their background work. Return False if they have no way to."""
        settled = [await settle(copy.agent, self.waits.settle_timeout) for copy in copies]
        return all(settled)

    async def ingest_log(self, copy: AgentCopy) -> list[str] | None:
        log = await copy.agent.ingest_log() if isinstance(copy.agent, ReportsIngest) else None
        return None if log is None else list(log)

    async def scan(self, folder: Path, plants: Iterable[Plant]) -> Scan:
        """Search this folder and the watched stores for the planted words."""
        return await self.read(scan_all, [("", folder), *self.watched], words_of(plants))

    async def state(self, folder: Path | None = None, watched: bool = False) -> State:
        roots = [*([("", folder)] if folder else []), *(self.watched if watched else [])]
        state = await self.read(read_state, roots, self.run.arm.abilities.changeable_fields)
        exempt = self.findings.coverage.may_change
        for name in self.run.arm.abilities.changeable_fields:
            found = (place for place, given in state.exempt.items() if given == name)
            exempt[name] = sorted({*exempt.get(name, ()), *found})
        return state

    @property
    def watched(self) -> list[tuple[str, Path]]:
        return [(str(path), path) for path in self.run.arm.abilities.watched]
