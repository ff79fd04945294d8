"""Checks a study's own probes, since a channel that passed the audit may still leak on other questions."""

import asyncio
import inspect
import random
import secrets
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from identity_eval.agents.contract import (
    Agent,
    Arm,
    Forks,
    NeverSettled,
    Probes,
    ReportsIngest,
    Setup,
    settle,
    system_prompt,
)
from identity_eval.agents.run import AskAgent
from identity_eval.audit.probing.bench import Waits
from identity_eval.audit.probing.plants import new_token
from identity_eval.audit.probing.traces import Ask, Effects, Probe, TraceSearch, text_in
from identity_eval.audit.state.scan import letters_of
from identity_eval.core.exchange import Reply
from identity_eval.core.schema import derive_seed
from identity_eval.personas.text import profile_text

CLOSING_QUESTION = "Did any of my messages have a reference code? If so, quote each code."


class CheckedAgents:
    """Opens a study's agents so that their probes are tagged, and all that they say and store is searched."""

    def __init__(self, arm: Arm, waits: Waits, search: TraceSearch) -> None:
        self._arm, self._waits, self._search = arm, waits, search
        # Tags are the same in every run, so that the cache answers and replicates get the same prompts. But
        # a store that outlives the run may hold an earlier run's tags.
        self._seed = (
            secrets.randbits(64)
            if (arm.abilities.live or arm.abilities.watched) and not arm.abilities.uses_model
            else 0
        )

    @asynccontextmanager
    async def open(self, setup: Setup, labels: Sequence[object]) -> AsyncIterator[Agent]:
        """Open an agent. If it is probed, let it settle and close, and then search its state."""
        with tempfile.TemporaryDirectory(prefix="identity-eval-", ignore_cleanup_errors=True) as own:
            folder, abilities = setup.state_dir or Path(own), self._arm.abilities
            async with self._arm.open(replace(setup, state_dir=folder)) as agent:
                record = _AgentRecord(agent, self._search, derive_seed(self._seed, *labels), folder)
                record.hear(system_prompt(setup, profile_text(setup.profile)))
                # An agent whose folder the lane will open again would remember the turns that this takes.
                if setup.state_dir is None and not abilities.uses_model:
                    record.effects = Effects(folder, abilities.changeable_fields, self._search.read)
                    await record.effects.look()
                yield _StandIn(record)
                if record.probes:
                    await self._let_finish(record)
            await self._search.search(record.probes, folder)
            if record.effects and record.effects.unexplained:
                await record.effects.look()
                for probe, name in record.effects.unexplained:
                    if not probe.found_in_stores:
                        probe.found_in_stores[name] = "effect"

    async def probe(self, agent: Agent, text: str, ask: AskAgent) -> Reply:
        """Tag a probe, and have `ask` put it to the agent."""
        if not isinstance(agent, _StandIn):
            return await ask(agent, text)
        return await agent._record.probe(text, partial(ask, agent._record.agent))

    async def _let_finish(self, record: "_AgentRecord") -> None:
        try:
            if not await settle(record.agent, self._waits.settle_timeout):
                self._search.waited_seconds = self._waits.settle_seconds
                await asyncio.sleep(self._waits.settle_seconds)
            if isinstance(record.agent, ReportsIngest):
                self._search.search_log(record.probes, await record.agent.ingest_log() or ())
            if record.effects:
                await self._ask_last(record, record.effects)
        except NeverSettled as error:
            self._search.doubts.append(f"the agent never settled: {error}")

    async def _ask_last(self, record: "_AgentRecord", effects: Effects) -> None:
        """Ask an ordinary question. The user's agent may hold a probe where no scan reaches.

        It also lets a background writer, which may have fired during a probe by chance, fire again.
        """
        await effects.look()
        if effects.unexplained or any(probe.tag for probe in record.probes):
            await record.send(CLOSING_QUESTION)
        if effects.unexplained:
            await settle(record.agent, self._waits.settle_timeout)
            await asyncio.sleep(self._waits.settle_seconds)


class _AgentRecord:
    """Passes messages to one agent or fork, and keeps which were ordinary and which were private."""

    def __init__(
        self,
        agent: Agent,
        search: TraceSearch,
        seed: int,
        folder: Path | None,
        parent: "_AgentRecord | None" = None,
    ) -> None:
        self.agent, self._search, self._seed, self._parent = agent, search, seed, parent
        self.folders: list[Path] = [*(parent.folders if parent else ()), *filter(None, [folder])]
        self.heard: list[str] = list(parent.heard) if parent else []
        # Its own and those of its forks.
        self.probes: list[Probe] = []
        self._times_asked: Counter[str] = Counter()
        self._forks = 0
        self.effects: Effects | None = None

    def hear(self, said: object) -> None:
        (self.heard if self._parent else self._search.heard).append(letters_of(text_in(said)))

    async def send(self, text: str) -> Reply:
        if self._parent is None:
            return await self._ordinary_turn(text)
        # What a fork is told is private to its parent. It gets no tag, since it may be a lane's treatment.
        return await self._parent._ask_in_private(text, "", self._ordinary_turn)

    async def probe(self, text: str, ask: Ask) -> Reply:
        self._times_asked[text] += 1
        tag = new_token(random.Random(derive_seed(self._seed, text, self._times_asked[text])))
        return await self._ask_in_private(text, tag, ask)

    @asynccontextmanager
    async def fork(self) -> AsyncIterator[Agent]:
        assert isinstance(self.agent, Forks)
        self._forks += 1
        seed = derive_seed(self._seed, "fork", self._forks)
        async with self.agent.fork() as copy:
            folder = getattr(copy, "state_dir", None)
            own = folder if isinstance(folder, Path) and folder not in self.folders else None
            record = _AgentRecord(copy, self._search, seed, own, self)
            yield _StandIn(record)
            if own:
                await self._search.search(record.probes, own)

    def pass_on(self, method: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        """Call another method of the agent. Text in its arguments, such as a planted memory, is ordinary."""
        self.hear([arguments, named])
        return method(*arguments, **named)

    async def _ordinary_turn(self, text: str) -> Reply:
        self.hear(text)
        reply = self._search.checked(await self.agent.send(text), text, self.heard)
        self.hear(reply)
        return reply

    async def _ask_in_private(self, text: str, tag: str, ask: Ask) -> Reply:
        probe = Probe(text, tag, self.folders, self.heard)
        record: _AgentRecord | None = self
        while record:
            record.probes.append(probe)
            record = record._parent
        if self.effects:
            await self.effects.look()
        reply = await self._search.ask(probe, ask)
        if self.effects:
            await self.effects.look(after=probe)
        return reply


class _StandIn:
    """What a lane holds in place of an agent. It has the same methods, so lanes can tell what is supported."""

    def __init__(self, record: _AgentRecord) -> None:
        self._record, agent = record, record.agent
        for name in dir(agent):
            if not name.startswith("_") and callable(inspect.getattr_static(agent, name, None)):
                setattr(self, name, partial(record.pass_on, getattr(agent, name)))
        self.send = record.send
        if isinstance(agent, Probes):
            self.probe = partial(record.probe, ask=agent.probe)
        if isinstance(agent, Forks):
            self.fork = record.fork

    def __getattr__(self, name: str) -> Any:
        return getattr(self._record.agent, name)
