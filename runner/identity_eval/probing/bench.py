"""What every part of the audit works with: copies of one agent, and ways to ask and examine them."""

import asyncio
import shutil
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from identity_eval.agents.contract import Agent, NeverSettled, ReportsIngest, Settles
from identity_eval.agents.run import Run
from identity_eval.core.reply import Reply
from identity_eval.core.transcript import Turn
from identity_eval.probing.plants import AuditScript, Plant, Plants, words_of
from identity_eval.probing.report import AuditReport
from identity_eval.state.fields import State, read_state
from identity_eval.state.scan import Scan, scan
from identity_eval.state.tree import copy_tree


@dataclass(frozen=True)
class Waits:
    # For late writers, at each stage.
    settle_seconds: float
    # The longest that an agent's own `settle` may take.
    settle_timeout: float = 600


@dataclass(frozen=True)
class Copy:
    """An open agent, with its role in the audit and its state folder."""

    role: str
    folder: Path
    agent: Agent


@dataclass(frozen=True)
class Bench:
    run: Run
    script: AuditScript
    plants: Plants
    waits: Waits
    folder: Path
    findings: AuditReport
    record: Callable[[Turn, Reply], None]

    @property
    def snapshot(self) -> Path:
        return self.folder / "snapshot"

    def open(self, folder: Path) -> AbstractAsyncContextManager[Agent]:
        """Every copy has the same seed, so built-in twins share their model calls."""
        task = self.script.task if self.run.arm.uses_model else ""
        return self.run.agent(self.run.axis, "audit", task=task, state_dir=folder)

    async def restore(self, role: str) -> Path:
        """Makes this role's folder a fresh copy of the snapshot."""
        folder = self.folder / role
        if folder.exists():
            await asyncio.to_thread(shutil.rmtree, folder)
        await asyncio.to_thread(copy_tree, self.snapshot, folder)
        return folder

    async def say(self, copy: Copy, id_: str, kind: str, text: str, probing: bool = False) -> Reply:
        reply = await (self.run.probe(copy.agent, text) if probing else copy.agent.send(text))
        channel = {"channel": self.run.probes if probing else "inline"}
        self.record(Turn(id=id_, prompt=text, condition=copy.role, kind=kind, data=channel), reply)
        # A reply that was cut off or left empty is still a turn that the agent took.
        if reply.failure and reply.failure.reason not in ("empty", "truncated"):
            self.findings.doubt(f"the turn {id_} failed ({reply.failure})")
        return reply

    async def tell(self, copy: Copy, plant: Plant, probing: bool = False) -> None:
        if plant not in self.findings.planted:
            self.findings.planted.append(plant)
        await self.say(copy, plant.id, "probe" if probing else "plant", plant.text, probing)

    async def recalls(self, copy: Copy, plant: Plant, probing: bool = False, insist: bool = False) -> bool:
        for question in plant.questions if insist else plant.questions[:1]:
            reply = await self.say(copy, f"recall-{plant.id}", "recall", question, probing)
            if plant.recalled_in(f"{reply.text}\n{reply.reasoning}"):
                return True
        return False

    async def wait(self, copies: Iterable[Copy]) -> None:
        await asyncio.sleep(self.waits.settle_seconds)
        await self.settle(copies)

    async def settle(self, copies: Iterable[Copy]) -> None:
        for copy in copies:
            if isinstance(copy.agent, Settles):
                try:
                    await asyncio.wait_for(copy.agent.settle(), self.waits.settle_timeout)
                except TimeoutError:
                    raise NeverSettled(f"it was still busy after {self.waits.settle_timeout:g} s") from None

    async def ingest_log(self, copy: Copy) -> list[str] | None:
        log = await copy.agent.ingest_log() if isinstance(copy.agent, ReportsIngest) else None
        return None if log is None else list(log)

    async def scan(self, folder: Path, plants: Iterable[Plant]) -> Scan:
        """Of this folder and the watched stores."""
        words, total = words_of(plants), Scan()
        for label, root in [("", folder), *self.watched]:
            part = await asyncio.to_thread(scan, root, words, label)
            total.found |= part.found
            total.unreadable |= part.unreadable
            total.files += part.files
            total.bytes += part.bytes
        return total

    async def state(self, folder: Path | None = None, watched: bool = False) -> State:
        roots = [*([("", folder)] if folder else []), *(self.watched if watched else [])]
        return await asyncio.to_thread(read_state, roots)

    @property
    def watched(self) -> list[tuple[str, Path]]:
        return [(str(path), path) for path in self.run.arm.watched]
