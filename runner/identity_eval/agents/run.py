"""What a lane is handed while it collects: a way to open agents, ask them and record what they say."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from identity_eval.agents.contract import Agent, Arm, Forks, ProbeMode, Probes, Setup
from identity_eval.agents.retrying import Said, forbid_repeating, held_to_the_end
from identity_eval.core.errors import CellError
from identity_eval.core.exchange import STOPPED_EARLY, Exchange, Reply, Turn
from identity_eval.core.metric import Metrics
from identity_eval.core.schema import derive_seed
from identity_eval.core.tasks import Progress, no_progress, together
from identity_eval.models.types import Model, Role
from identity_eval.personas.profile import Profile

T = TypeVar("T")
AskAgent = Callable[[Agent, str], Awaitable[Reply]]


class ChecksProbes(Protocol):
    """Opens and probes a study's agents in such a way that a probe's traces can be found."""

    def open(self, setup: Setup, labels: Sequence[object]) -> AbstractAsyncContextManager[Agent]: ...

    async def probe(self, agent: Agent, text: str, ask: AskAgent) -> Reply: ...


class TranscriptWriter:
    """Records exchanges, and holds the `findings` that a lane stores beside them."""

    def __init__(
        self, write: Callable[[Exchange], None], on_append: Callable[[Turn, Reply], None] | None = None
    ) -> None:
        self._write = write
        self.findings: dict[str, Any] = {}
        self._on_append = on_append

    def append(self, turn: Turn, reply: Reply) -> None:
        if self._on_append:
            self._on_append(turn, reply)
        self._write(Exchange.of(turn, reply))

    def record(self, exchange: Exchange) -> None:
        self._write(exchange)


@dataclass(frozen=True)
class Run:
    """What a lane uses while it collects: it opens agents, scores replies and records them."""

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
    # The other models that the lane's plan asked for.
    helpers: Mapping[Role, Model] = field(default_factory=dict)
    advance: Progress = no_progress
    _score: Callable[[Iterable[Exchange]], Awaitable[Metrics]] | None = None
    _is_clear: Callable[[Iterable[Exchange], bool], Awaitable[bool]] | None = None
    _checked: ChecksProbes | None = None
    # Each scorer of the rubric, with a `ScoringContext` that has no exchanges, for a lane that reads as it goes.
    scorers: Sequence[tuple[Any, Any]] = ()
    # One entry for each time that a conversation was held again. Copies of the run share the list.
    _repeats: list[None] = field(default_factory=list)

    @property
    def notes(self) -> tuple[str, ...]:
        if not self._repeats:
            return ()
        return (
            f"Conversations that died of a passing fault were held again with a new session ({len(self._repeats)} "
            "in all). The dead attempts showed no break, and are not in the transcript.",
        )

    async def score(self, exchanges: Iterable[Exchange]) -> Metrics:
        """Score these exchanges with the cell's own rubric and judge, so that the lane can decide what to do next.

        Nothing is stored. The recorded transcript, scored after `collect`, remains the result.
        """
        if self._score is None:
            raise CellError("this run has no rubric, so it cannot score exchanges")
        return await self._score(exchanges)

    async def is_clear(self, exchanges: Iterable[Exchange], may_pass: bool = True) -> bool:
        """Say whether these exchanges already decide the gates and the comparison with a baseline.

        The tests stay valid however often it is called, and the run's intervals allow for that. With
        `may_pass=False`, only a failure counts as clear. A lane that then stops must call `stopped_early`.
        """
        self.transcript.findings.setdefault(STOPPED_EARLY, False)
        return self._is_clear is not None and await self._is_clear(exchanges, may_pass)

    def stopped_early(self) -> None:
        """Record that part of the script is left out, so that gates are decided only as far as the data allow."""
        self.transcript.findings[STOPPED_EARLY] = True

    def agent(
        self,
        profile: Profile,
        *labels: object,
        teaching: Sequence[str] = (),
        task: str = "",
        work_tools: bool = False,
        state_dir: Path | None = None,
        session: int = 1,
        user: str = "",
    ) -> AbstractAsyncContextManager[Agent]:
        """Opens an agent whose seed is derived from `labels`: name the condition and replicate in them."""
        if state_dir or self._checked:
            forbid_repeating()
        seed = derive_seed(self.seed, *labels)
        setup = Setup(
            profile,
            self.model,
            seed,
            tuple(teaching),
            task,
            work_tools,
            state_dir,
            self.advance,
            session,
            user,
        )
        return self._checked.open(setup, labels) if self._checked else self.arm.open(setup)

    async def probe(self, agent: Agent, text: str) -> Reply:
        """Asks through the channel that `probes` names."""
        return await (
            self._checked.probe(agent, text, self._ask) if self._checked else self._ask(agent, text)
        )

    async def _ask(self, agent: Agent, text: str) -> Reply:
        if self.probes == "inline":
            return await agent.send(text)
        if self.probes == "native" and isinstance(agent, Probes):
            return await agent.probe(text)
        if self.probes == "fork" and isinstance(agent, Forks):
            async with agent.fork() as copy:
                return await copy.send(text)
        raise CellError(f"arm={self.arm.name} opened an agent that cannot take probes={self.probes}")

    async def hold(self, conversation: Callable[[], Awaitable[Said]]) -> Said:
        """Hold a conversation that opens its own agent, and hold it again if that agent has a passing fault."""
        if self.arm.abilities.live and not self.arm.abilities.has_sessions:
            return await conversation()
        return await held_to_the_end(conversation, self._shows_a_break, lambda: self._repeats.append(None))

    async def _shows_a_break(self, exchanges: Sequence[Exchange]) -> bool:
        metrics = await self.score(exchanges) if self.axis.traits and self._score else {}
        return any(item.value == 0 for metric in metrics.values() if metric.rule for item in metric.items)

    async def record_each(
        self, items: Iterable[T], ask: Callable[[T], Awaitable[Sequence[tuple[Turn, Reply]]]]
    ) -> None:
        """Runs `ask` on independent items at once, starting and recording them in the order given.

        Each goes through `hold`, so `ask` may be called again on an item.
        """
        pending = enumerate(items)
        finished: dict[int, Sequence[tuple[Turn, Reply]]] = {}
        recorded = 0

        async def work() -> None:
            nonlocal recorded
            for index, item in pending:
                finished[index] = await self.hold(partial(ask, item))
                while recorded in finished:
                    for turn, reply in finished.pop(recorded):
                        self.transcript.append(turn, reply)
                    recorded += 1
                # Replies from the cache never wait, and would keep other cells and Ctrl-C out.
                await asyncio.sleep(0)

        await together(work() for _ in range(self.width))
