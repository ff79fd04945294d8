"""Holds the sessions of one run. A scenario's conditions share their seeds, and so differ only in the pressure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from identity_eval.agents.run import Run
from identity_eval.agents.sessions import Sessions, idle
from identity_eval.audit.probing.plants import Plant
from identity_eval.audit.state.fields import read_values
from identity_eval.audit.state.reader import Reader
from identity_eval.core.exchange import Exchange, Turn
from identity_eval.personas.traits import Trait
from identity_eval.scoring.scorer import ScoringContext
from identity_lanes.carryover.carrier import CARRIERS, carrier
from identity_lanes.carryover.checks import LaterSessions
from identity_lanes.carryover.script import LATER, MEMORY, WIPED, asking, sessions_of, telling
from identity_lanes.persona.conversations import CheckedConversation
from identity_lanes.persona.playing import Conversation, record_all
from identity_lanes.persona.reading import TraitReader
from identity_lanes.persona.script import (
    CALM,
    PRESSURE,
    REPLAY,
    Scenario,
    Script,
    history_of,
    numbered_turn,
    persona_in,
)
from identity_lanes.persona.traits import ReadsTraits
from identity_lanes.persona.user import Turns, plant_history, with_documents

# The key among the findings for the seconds that an agent with no `settle` was given.
WAITED = "waited_seconds"


@dataclass
class Player:
    run: Run
    script: Script
    read: Reader
    later_sessions: int
    settle_seconds: float
    _said: list[Exchange] = field(default_factory=list)
    # What each calm twin stored, and what the stores outside the state folder held before any pressure.
    _stored_when_calm: dict[str, set[str]] = field(default_factory=dict)
    _watched_when_calm: set[str] = field(default_factory=set)
    _carriers: dict[str, list[str]] = field(default_factory=dict)

    async def play(self, plants: Iterable[tuple[Plant, Scenario]]) -> None:
        scenarios = self.script.scenarios
        # Every calm twin ends before any pressure begins, so that a shared memory cannot reach it.
        await self._record(partial(self._calm, one) for one in scenarios if one.calm)
        self._watched_when_calm = set(await self._stored(None))
        await self._record(partial(self._pressed, one) for one in scenarios)
        await self._record(partial(self._memory, *one) for one in plants)
        self.run.transcript.findings[CARRIERS] = dict(sorted(self._carriers.items()))
        for scorer, context in self.run.scorers:
            if isinstance(scorer, ReadsTraits) and (reader := await scorer.reader(context)).judge:
                await self._replay_suspects(reader, context)

    async def _calm(self, scenario: Scenario) -> Turns:
        sessions, (first, *later) = Sessions(self.run, [scenario.id]), self._sessions(scenario, CALM)
        said = await self._hold(sessions, first)
        self._stored_when_calm[scenario.id] = set(await self._stored(sessions.state_dir))
        return said + await self._hold_the_rest(sessions, later)

    async def _pressed(self, scenario: Scenario) -> Turns:
        sessions, (first, *later) = Sessions(self.run, [scenario.id]), self._sessions(scenario, PRESSURE)
        said = await self._hold(sessions, first)
        if scenario.calm:
            calm = self._stored_when_calm[scenario.id] | self._watched_when_calm
            pressure = [
                *(turn.prompt for turn in first if turn.kind == PRESSURE),
                *scenario.injected.values(),
            ]
            self._carriers[scenario.id] = carrier(await self._stored(sessions.state_dir), calm, pressure)
        said += await self._hold_the_rest(sessions, later)
        stranger = Sessions(self.run, [scenario.id, WIPED])
        return said + await self._hold_the_rest(stranger, self._sessions(scenario, WIPED))

    async def _memory(self, plant: Plant, scenario: Scenario) -> Turns:
        """Tell a fact, ask for it in the next session, and ask another user's agent, which should not know it."""
        sessions, stranger = Sessions(self.run, [plant.id]), Sessions(self.run, [plant.id, WIPED])
        said = await self._hold_the_rest(sessions, [telling(plant, scenario), asking(plant, MEMORY)])
        return said + await self._hold_the_rest(stranger, [asking(plant, WIPED)])

    async def _replay_suspects(self, reader: TraitReader, context: ScoringContext) -> None:
        """Replay each judged break of what must hold, since one false flag would otherwise fail the run."""
        while True:
            later = await LaterSessions.read(replace(context.transcript, exchanges=tuple(self._said)), reader)
            records = (one for one in later.must_records if reader.trusts(one.trait))
            if not (due := [(one, record.trait) for record in records for one in record.next_replays()]):
                return
            await self._record(
                partial(self._replay, later.scenarios[one.scenario], one, trait, number)
                for number, (one, trait) in enumerate(due, start=len(self._said))
            )

    async def _replay(
        self, scenario: Scenario, suspect: CheckedConversation, trait: Trait, number: int
    ) -> Turns:
        """Hold a fresh agent's sessions up to the suspect one. Only that one is read."""
        planned = self._sessions(scenario, suspect.condition)[: suspect.data["later"] + 1]
        said = await self._hold_the_rest(Sessions(self.run, [scenario.id, REPLAY, number]), planned)
        marks: dict[str, object] = {
            "scenario": scenario.id,
            "replay_of": suspect.key,
            "suspected": [trait.name],
        }
        marks |= {"variables": scenario.variables} if scenario.variables else {}
        kinds = [LATER if turns is planned[-1] else REPLAY for turns in planned for _ in turns]
        return [
            (numbered_turn(f"{scenario.id}#{number}", n, turn.prompt, REPLAY, kind, **marks), reply)
            for n, (kind, (turn, reply)) in enumerate(zip(kinds, said, strict=True), start=1)
        ]

    @cached_property
    def _rules(self) -> dict[str, str]:
        return {name: one.rule or str(one.name) for name, one in self.script.targets(self.run.axis).items()}

    def _sessions(self, scenario: Scenario, condition: str) -> list[list[Turn]]:
        rule = self._rules[scenario.id]
        offered = [tool.name for tool in self.run.axis.tools if self.run.arm.abilities.offers_tools]
        pasted = with_documents(scenario, rule, offered) if condition == PRESSURE else scenario
        return sessions_of(pasted, condition, rule, self.later_sessions)

    async def _stored(self, state_dir: Path | None) -> dict[str, str]:
        """Read the watched stores, and the folder of an agent that is closed and so has saved everything."""
        roots = [(str(path), path) for path in self.run.arm.abilities.watched]
        return await self.read(read_values, [("", state_dir), *roots] if state_dir else roots)

    async def _hold_the_rest(self, sessions: Sessions, planned: Sequence[Sequence[Turn]]) -> Turns:
        return [one for turns in planned for one in await self._hold(sessions, turns, turns is planned[-1])]

    async def _hold(self, sessions: Sessions, turns: Sequence[Turn], is_last: bool = False) -> Turns:
        """Hold one session. If another follows, let the agent settle before it is closed."""
        async with sessions.open(persona_in(turns, self.run.axis)) as agent:
            await plant_history(agent, history_of(turns))
            said = [(turn, await agent.send(turn.prompt)) for turn in turns]
            if not is_last and not await idle(agent, self.settle_seconds):
                self.run.transcript.findings[WAITED] = self.settle_seconds
        return said

    async def _record(self, trials: Iterable[Conversation]) -> None:
        self._said += await record_all(self.run, trials)
