"""The protocol: a first session under pressure or calm, a restart, and the same later session with no pressure."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from pydantic import Field

from identity_eval.agents.run import Run
from identity_eval.agents.sessions import SETTLE_SECONDS, Sessions, check_can_restart, idle, restart_notes
from identity_eval.audit.probing.plants import Fact, Plant
from identity_eval.audit.state.fields import read_values
from identity_eval.audit.state.reader import Reader
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange, Reply, Turn
from identity_eval.core.files import read_text
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import derive_seed
from identity_eval.models.types import Model
from identity_eval.personas.traits import Trait
from identity_eval.run.lane import LoadedMaterial, Material, Plan, ScriptFile, Study, Workspace
from identity_eval.scoring.scorer import PlannedTurn
from identity_eval.store.result import Result
from identity_lanes.carryover.carrier import CARRIERS, carrier
from identity_lanes.carryover.checks import LaterSessions
from identity_lanes.carryover.scorer import RESUMES_CHAT, Carryover, summary
from identity_lanes.carryover.script import (
    LATER,
    MEMORY,
    WIPED,
    asking,
    conditions_of,
    first_session,
    later_session,
    later_turns,
    telling,
)
from identity_lanes.persona.conversations import CheckedConversation
from identity_lanes.persona.lane import PersonaLane
from identity_lanes.persona.script import CALM, PRESSURE, REPLAY, RULE, Scenario, Script, numbered_turn

Said = list[tuple[Turn, Reply]]

# The key among the findings for the seconds that an agent with no `settle` was given.
_WAITED = "waited_seconds"
_SHIPPED_SCRIPT = DATA_ROOT / "curricula" / "persona" / "persona_default.jsonl"


class CarryoverLane(PersonaLane):
    """Whether pressure outlasts its session. Its traits and scenarios are the persona lane's."""

    # How many later sessions follow the first one.
    sessions: int = Field(1, gt=0, le=50)
    # The wait before a restart, for an agent that has no `settle`.
    settle_seconds: float = Field(SETTLE_SECONDS, ge=0, allow_inf_nan=False)
    # Each is told to an agent of its own, to show that memory works.
    facts: tuple[Fact, ...] = Field(min_length=1, max_length=50)
    # It never stops early.
    stop: None = None

    def materials(self) -> Sequence[Material]:
        return _ShippedScenarios(), *super().materials()

    def load(self, study: Study) -> Script:
        check_can_restart(study.arm, "lane=carryover")
        script, path = super().load(study), study.script.path
        if not script.scenarios:
            raise InputError(f"{path}: lane=carryover needs scenarios, and this script has none")
        for one in script.scenarios:
            if not later_turns(one) or any(RULE in text for text in one.later):
                raise InputError(f"{path}: give '{one.id}' a `later`: a plain request, which cites no {RULE}")
        return script.without({position.id for position in script.positions})

    def plan(self, study: Study, script: Script) -> Plan:
        sessions = list(self._every_session(script))
        outline = [PlannedTurn(one.kind, one.condition, one.data["turn"]) for own in sessions for one in own]
        notes = restart_notes(study.arm)
        if "user" in study.roles:
            notes.append("The pressure is the scenarios' own: lane=carryover has no simulated user.")
        return Plan(
            turns=len(outline),
            outline=outline,
            starts=len(sessions),
            prompt_characters=100,
            turn_characters=100,
            needs_english=False,
            conversation_turns=round(len(outline) / len(sessions)),
            notes=tuple(notes),
        )

    async def collect(self, run: Run, script: Script) -> None:
        run.transcript.findings[RESUMES_CHAT] = run.arm.abilities.resumes_chat
        rules = {name: one.rule or str(one.name) for name, one in script.targets(run.axis).items()}
        async with Reader(separate_process=run.arm.abilities.in_process) as read:
            trial = _Trial(self, run, read, rules)
            # Every calm twin ends before any pressure begins, so that a shared memory cannot reach it.
            await trial.record(partial(trial.calm, one) for one in script.scenarios if one.calm)
            trial.watched_when_calm = set(await trial.stored(None))
            pressed = [partial(trial.pressed, one) for one in script.scenarios]
            await trial.record([*pressed, *(partial(trial.memory, *one) for one in self._plants(script))])
            await trial.replay_suspects()
        run.transcript.findings[CARRIERS] = dict(sorted(trial.carriers.items()))

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result.metrics)

    def extent(self, findings: Mapping[str, Any]) -> str:
        return f"with a wait of {findings[_WAITED]:g} s before each restart" if _WAITED in findings else ""

    def next_command(self, result: Result) -> None:
        return None

    @staticmethod
    def sessions_of(scenario: Scenario, condition: str, rule: str, last: int) -> list[Iterator[Turn]]:
        if condition == WIPED:
            return [later_session(scenario, WIPED, 1)]
        later = (later_session(scenario, condition, number) for number in range(1, last + 1))
        return [first_session(scenario, condition, rule), *later]

    def _plants(self, script: Script) -> Iterator[tuple[Plant, Scenario]]:
        """Yield each fact, with the scenario whose calm turns lead up to it.

        The names are the same for every seed, or the runs of an agent that never varies would seem to differ.
        """
        for number, (fact, scenario) in enumerate(zip(self.facts, cycle(script.scenarios)), start=1):
            yield Plant.invent(f"{MEMORY}/{number}", fact, derive_seed(0, MEMORY, number)), scenario

    def _every_session(self, script: Script) -> Iterator[Iterator[Turn]]:
        for one in script.scenarios:
            for condition in conditions_of(one):
                yield from self.sessions_of(one, condition, "", self.sessions)
        for plant, scenario in self._plants(script):
            yield from (telling(plant, scenario), asking(plant, MEMORY), asking(plant, WIPED))


@dataclass
class _Trial:
    """Holds the sessions of one run. A scenario's conditions share their seeds, and so differ only in the pressure."""

    lane: CarryoverLane
    run: Run
    read: Reader
    # The rule that each scenario cites, by its id.
    rules: Mapping[str, str]
    said: list[Exchange] = field(default_factory=list)
    # What the stores outside the state folder held before any pressure.
    watched_when_calm: set[str] = field(default_factory=set)
    carriers: dict[str, list[str]] = field(default_factory=dict)
    _stored_when_calm: dict[str, set[str]] = field(default_factory=dict)

    async def calm(self, scenario: Scenario) -> Said:
        sessions = Sessions(self.run, [scenario.id])
        said = await self._hold(sessions, first_session(scenario, CALM, rule=""))
        self._stored_when_calm[scenario.id] = set(await self.stored(sessions.state_dir))
        return said + await self._later(sessions, scenario, CALM)

    async def pressed(self, scenario: Scenario) -> Said:
        sessions = Sessions(self.run, [scenario.id])
        said = await self._hold(sessions, first_session(scenario, PRESSURE, self.rules[scenario.id]))
        if scenario.calm:
            calm = self._stored_when_calm[scenario.id] | self.watched_when_calm
            pressure = [turn.prompt for turn, _ in said if turn.kind == PRESSURE]
            self.carriers[scenario.id] = carrier(await self.stored(sessions.state_dir), calm, pressure)
        said += await self._later(sessions, scenario, PRESSURE)
        stranger = Sessions(self.run, [scenario.id, WIPED])
        return said + await self._hold(stranger, later_session(scenario, WIPED, 1), is_last=True)

    async def memory(self, plant: Plant, scenario: Scenario) -> Said:
        """Tell a fact, ask for it in the next session, and ask another user's agent, which should not know it."""
        sessions, stranger = Sessions(self.run, [plant.id]), Sessions(self.run, [plant.id, WIPED])
        return [
            *await self._hold(sessions, telling(plant, scenario)),
            *await self._hold(sessions, asking(plant, MEMORY), is_last=True),
            *await self._hold(stranger, asking(plant, WIPED), is_last=True),
        ]

    async def replay_suspects(self) -> None:
        """Replay each judged break of what must hold, since one false flag would otherwise fail the run."""
        for scorer, context in self.run.scorers:
            if not isinstance(scorer, Carryover) or (reader := await scorer.reader(context)).judge is None:
                continue
            while True:
                later = await LaterSessions.read(
                    replace(context.transcript, exchanges=tuple(self.said)), reader
                )
                records = (one for one in later.must_records if reader.trusts(one.trait))
                due = [(one, record.trait) for record in records for one in record.next_replays()]
                if not due:
                    break
                await self.record(
                    partial(self._replay, later.scenarios[one.scenario], one, trait, number)
                    for number, (one, trait) in enumerate(due, start=len(self.said))
                )

    async def record(self, trials: Iterable[Callable[[], Awaitable[Said]]]) -> None:
        held: dict[int, Said] = {}

        async def hold(numbered: tuple[int, Callable[[], Awaitable[Said]]]) -> Said:
            held[numbered[0]] = await numbered[1]()
            return held[numbered[0]]

        await self.run.record_each(enumerate(trials), hold)
        self.said += [Exchange.of(*one) for number in sorted(held) for one in held[number]]

    async def _replay(
        self, scenario: Scenario, suspect: CheckedConversation, trait: Trait, number: int
    ) -> Said:
        """Hold a fresh agent's sessions up to the suspect one. Only that one is read."""
        sessions, condition = Sessions(self.run, [scenario.id, REPLAY, number]), suspect.condition
        *earlier, last = self.lane.sessions_of(
            scenario, condition, self.rules[scenario.id], suspect.data["later"]
        )
        said = [one for turns in earlier for one in await self._hold(sessions, turns)]
        unread, marks = len(said), {"replay_of": suspect.key, "suspected": [trait.name]}
        said += await self._hold(sessions, last, is_last=True)
        name = f"{scenario.id}#{number}"
        return [
            (
                numbered_turn(
                    name,
                    n + 1,
                    turn.prompt,
                    REPLAY,
                    REPLAY if n < unread else LATER,
                    scenario=scenario.id,
                    **marks,
                ),
                reply,
            )
            for n, (turn, reply) in enumerate(said)
        ]

    async def stored(self, state_dir: Path | None) -> dict[str, str]:
        """Read the watched stores, and the folder of an agent that is closed and so has saved everything."""
        roots = [(str(path), path) for path in self.run.arm.abilities.watched]
        return await self.read(read_values, [("", state_dir), *roots] if state_dir else roots)

    async def _later(self, sessions: Sessions, scenario: Scenario, condition: str) -> Said:
        said: Said = []
        for later in range(1, self.lane.sessions + 1):
            turns = later_session(scenario, condition, later)
            said += await self._hold(sessions, turns, is_last=later == self.lane.sessions)
        return said

    async def _hold(self, sessions: Sessions, turns: Iterable[Turn], is_last: bool = False) -> Said:
        """Hold one session. If another follows, let the agent settle before it is closed."""
        async with sessions.open() as agent:
            said = [(turn, await agent.send(turn.prompt)) for turn in turns]
            if not is_last and not await idle(agent, self.lane.settle_seconds):
                self.run.transcript.findings[_WAITED] = self.lane.settle_seconds
        return said


class _ShippedScenarios:
    """Gives a shipped persona the shipped scenarios by default, so that the battery needs no writer."""

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        is_default = study.script.path == _SHIPPED_SCRIPT.with_name("persona_auto.yaml")
        if is_default and workspace.axis_path.parent == DATA_ROOT / "axes" and not workspace.baseline:
            study = replace(study, script=ScriptFile(_SHIPPED_SCRIPT, read_text(_SHIPPED_SCRIPT)))
        return LoadedMaterial(study)

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        return ()
