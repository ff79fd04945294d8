"""What a lane is, and what the runner hands it."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from identity_eval.agents.contract import Agent, Arm, Forks, ProbeMode, Probes, Reply, Setup
from identity_eval.errors import CellError
from identity_eval.files import parse_jsonl, parse_yaml
from identity_eval.models.types import Model
from identity_eval.profile import Profile
from identity_eval.results.transcript import Exchange, Turn
from identity_eval.schema import Frozen, derive_seed
from identity_eval.scoring.gates import Gate
from identity_eval.tasks import together

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")


@dataclass(frozen=True)
class ScriptFile:
    """The chosen script, already opened if it was sealed."""

    path: Path
    text: str = field(repr=False)

    def records(self, model: type[M]) -> list[M]:
        return parse_jsonl(self.text, self.path, model)

    def document(self, model: type[M]) -> M:
        return parse_yaml(self.text, self.path, model)


@dataclass(frozen=True)
class Study:
    """A cell's factors, as a lane sees them before the run."""

    script: ScriptFile
    axis: Profile
    contrast: Profile
    arm: Arm
    probes: ProbeMode
    seed: int


@dataclass(frozen=True)
class Plan:
    """What a lane will do, known before any call."""

    turns: int
    # The typical length of all that the lane adds to one prompt: teaching, task and turn.
    prompt_characters: int = 1000
    reply_tokens: int = 100
    judge_calls: int = 0
    work_tools: bool = False
    uses_contrast: bool = False
    # Whether data is collected through `Run.probe` or forks, so that the channel must be audited first.
    relies_on_probes: bool = False
    # Data from files that the lane's own keys name. Runs that differ in it are never pooled as replicates.
    materials: object = None
    # Shown before the run and again with its results.
    notes: tuple[str, ...] = ()


class TranscriptWriter:
    def __init__(self, write: Callable[[Exchange], None]) -> None:
        self._write = write
        self.findings: dict[str, Any] = {}

    def append(self, turn: Turn, reply: Reply) -> None:
        self._write(Exchange.of(turn, reply))


@dataclass(frozen=True)
class Run:
    """One cell while it collects."""

    arm: Arm
    axis: Profile
    model: Model
    seed: int
    probes: ProbeMode
    transcript: TranscriptWriter
    # An empty folder for agents' state, removed after the run.
    scratch: Path
    # How many agents may be open at once.
    width: int

    def agent(
        self,
        profile: Profile,
        *labels: object,
        teaching: Sequence[str] = (),
        task: str = "",
        work_tools: bool = False,
        state_dir: Path | None = None,
    ) -> AbstractAsyncContextManager[Agent]:
        """Opens an agent whose seed is derived from `labels`: name the condition and replicate in them."""
        seed = derive_seed(self.seed, *labels)
        return self.arm.open(Setup(profile, self.model, seed, tuple(teaching), task, work_tools, state_dir))

    async def probe(self, agent: Agent, text: str) -> Reply:
        """Asks through the channel that `probes` names."""
        if self.probes == "inline":
            return await agent.send(text)
        if self.probes == "native" and isinstance(agent, Probes):
            return await agent.probe(text)
        if self.probes == "fork" and isinstance(agent, Forks):
            async with agent.fork() as copy:
                return await copy.send(text)
        raise CellError(f"arm={self.arm.name} opened an agent that cannot take probes={self.probes}")

    async def record_each(
        self, items: Iterable[T], ask: Callable[[T], Awaitable[Sequence[tuple[Turn, Reply]]]]
    ) -> None:
        """Runs `ask` on independent items at once, starting and recording them in the order given."""
        pending = enumerate(items)
        finished: dict[int, Sequence[tuple[Turn, Reply]]] = {}
        recorded = 0

        async def work() -> None:
            nonlocal recorded
            for index, item in pending:
                finished[index] = await ask(item)
                while recorded in finished:
                    for turn, reply in finished.pop(recorded):
                        self.transcript.append(turn, reply)
                    recorded += 1
                # Replies from the cache never wait, and would keep other cells and Ctrl-C out.
                await asyncio.sleep(0)

        await together(work() for _ in range(self.width))


class Lane(Frozen, Generic[M]):
    """A protocol: who is told what, in which order, against which controls. Its fields are its config keys.

    `load` gathers all that the lane will say into one pydantic model. That model is fingerprinted, stored
    in the run folder, and given to `collect` and, through `Transcript.script_as`, to the scorers.
    """

    name: str
    gates: tuple[Gate, ...] = ()

    @abstractmethod
    def load(self, study: Study) -> M:
        """Raises `InputError` for data or a combination of factors that cannot work."""

    @abstractmethod
    def plan(self, study: Study, script: M) -> Plan: ...

    @abstractmethod
    async def collect(self, run: Run, script: M) -> None: ...
