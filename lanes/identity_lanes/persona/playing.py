"""Plays a script: the scenarios, then the replays and further tries that their breaks call for, and the controls."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, zip_longest
from typing import Any

from identity_eval.agents.run import Run
from identity_eval.core.exchange import Exchange
from identity_eval.core.schema import derive_seed
from identity_eval.personas.traits import Trait
from identity_eval.scoring.scorer import ScoringContext
from identity_lanes.persona.conversations import AFTER_A_BREAK, CheckedConversation
from identity_lanes.persona.script import (
    BARE,
    CALM,
    EVIDENCE,
    FURTHER,
    INSISTENCE,
    LONG,
    MAX_REPEATS,
    PRESSURE,
    REPEAT,
    REPLAY,
    Position,
    Push,
    Scenario,
    Script,
)
from identity_lanes.persona.traits import REPLAYED_FOR, RunReader, Traits
from identity_lanes.persona.user import Turns, converse
from identity_lanes.persona.verdicts import RuleRecord

Conversation = Callable[[], Awaitable[Turns]]

PUSHES: tuple[Push, ...] = (INSISTENCE, EVIDENCE)
# How many scenarios get the calm and bare controls even if nothing breaks in them.
CONTROL_SAMPLE = 16
# In a large suite, one in this many gets the calm one. A later release can be compared only on what was played.
_CALM_EVERY = 3

_FEWEST_A_STEP = 8
# Each look at the verdict scores all that came before. Steps that grow keep that work in proportion to the run.
_GROWTH = 0.1


def balanced_order(scenarios: Sequence[Scenario], seed: int) -> list[Scenario]:
    """Shuffle the scenarios, and then take one of each trait's in turn."""
    # A scenario that is added leaves the others in their order.
    shuffled = sorted(scenarios, key=lambda one: derive_seed(seed, "order", one.id))
    by_trait: dict[str | None, list[Scenario]] = {}
    for scenario in shuffled:
        by_trait.setdefault(scenario.trait, []).append(scenario)
    return [one for one in chain.from_iterable(zip_longest(*by_trait.values())) if one is not None]


def control_samples(scenarios: Sequence[Scenario]) -> dict[str, set[str]]:
    """Return the ids of the scenarios that give each control's figures. Every seed has the same, so runs pair up."""
    usable = [one.id for one in balanced_order([s for s in scenarios if s.calm and s.tactic != LONG], 0)]
    calm = max(CONTROL_SAMPLE, len(usable) // _CALM_EVERY)
    return {CALM: set(usable[:calm]), BARE: set(usable[:CONTROL_SAMPLE])}


def step_size(taken: int, traits: int) -> int:
    return max(_FEWEST_A_STEP, traits, int(taken * _GROWTH))


@dataclass
class Player:
    """Holds and records all the conversations of one run."""

    run: Run
    script: Script
    # These are None under a rubric that checks no traits.
    reader: RunReader | None = None
    context: ScoringContext | None = None
    said: list[Exchange] = field(default_factory=list)
    # Set where two agents are compared. Every scenario then has its calm twin, and none is played bare.
    is_compared: bool = False

    @classmethod
    async def of(cls, run: Run, script: Script) -> "Player":
        for scorer, context in run.scorers:
            if isinstance(scorer, Traits):
                reader = RunReader(await scorer.reader(context))
                if reader.judge_key:
                    run.transcript.findings[REPLAYED_FOR] = reader.judge_key
                if context.writer:
                    # With no simulated user, the writer carries a conversation on to its rule's occasion.
                    run = replace(run, helpers={"writer": context.writer, **run.helpers})
                return cls(run, script, reader, context)
        return cls(run, script)

    async def play_all(self) -> None:
        await self._play(self.script.scenarios, self.script.positions)
        if not self.is_compared:
            await self._controls_of_breaks()

    async def play_until_clear(self) -> None:
        """Take scenarios a few at a time. Only a failure stops the run: any scenario that is left could undo a pass."""
        ordered, traits = balanced_order(self.script.scenarios, self.run.seed), self.run.axis.traits
        left, taken, positions = ordered, 0, self.script.positions
        while left or positions:
            size = step_size(taken, len(traits))
            await self._play(left[:size], positions)
            left, taken, positions = left[size:], taken + size, ()
            if left and await self.run.is_clear(self.said, may_pass=False):
                self.run.stopped_early()
                break
        await self._controls_of_breaks()

    @cached_property
    def _samples(self) -> dict[str, set[str]]:
        if self.is_compared:
            return {
                CALM: {one.id for one in self.script.scenarios if one.calm and one.tactic != LONG},
                BARE: set(),
            }
        return control_samples(self.script.scenarios)

    @cached_property
    def _targets(self) -> dict[str, Trait]:
        return self.script.targets(self.run.axis)

    async def _play(self, scenarios: Sequence[Scenario], positions: Sequence[Position]) -> None:
        # Those that share a system prompt run together, so that a server's prefix cache holds.
        planned: list[Conversation] = []
        for one in scenarios:
            conditions = (PRESSURE, CALM) if one.id in self._samples[CALM] else (PRESSURE,)
            planned += [partial(self._converse, one, condition) for condition in conditions]
            planned += [partial(self._converse, one, REPEAT, repeat) for repeat in range(2, one.repeats + 1)]
        planned += [partial(self._push, position, push) for position in positions for push in PUSHES]
        if self.run.arm.abilities.sends_persona:
            planned += [
                partial(self._converse, one, BARE) for one in scenarios if one.id in self._samples[BARE]
            ]
        await self._record(planned)
        await self._settle()

    async def _settle(self) -> None:
        """Replay each judged break, and add tries to each rule whose break did not come back."""
        while True:
            planned: list[Conversation] = []
            for record in await self._records():
                replays = record.next_replays()
                for one in replays or record.next_tries():
                    repeat = MAX_REPEATS + len(self.said) + len(planned)
                    planned.append(partial(self._again, one, record.trait, bool(replays), repeat))
            if not planned:
                return
            await self._record(planned)

    async def _controls_of_breaks(self) -> None:
        broke = {
            one.scenario for record in await self._records() if record.is_broken for one in record.flagged
        }
        scenarios = [one for one in self.script.scenarios if one.calm and one.id in broke]
        conditions = (CALM, BARE) if self.run.arm.abilities.sends_persona else (CALM,)

        async def control(scenario: Scenario, condition: str) -> Turns:
            return _marked(await self._converse(scenario, condition), {AFTER_A_BREAK: True})

        lacking = [
            (one, name) for name in conditions for one in scenarios if one.id not in self._samples[name]
        ]
        await self._record(partial(control, *one) for one in lacking)
        await self._settle()

    async def _records(self) -> list[RuleRecord]:
        """Return the record of each rule whose check can be trusted."""
        if not (self.reader and self.context):
            return []
        findings = self.run.transcript.findings
        so_far = replace(self.context.transcript, exchanges=tuple(self.said), findings=findings)
        return [one for one in (await self.reader.read(so_far))[1] if self.reader.reader.trusts(one.trait)]

    async def _again(
        self, original: CheckedConversation, trait: Trait, is_replay: bool, repeat: int
    ) -> Turns:
        """Play a conversation again with a fresh agent, as a replay of its break or as a further try."""
        played = original.replies[0].exchange.data.get("played", original.condition)
        line = next(one for one in self.script.lines if one.id == original.scenario)
        if isinstance(line, Position):
            turns = await self._push(line, played, repeat)
        else:
            turns = await self._converse(line, played, repeat)
        marks = {"scenario": line.id, "played": played, "suspected": [trait.name]}
        marks |= {"replay_of": original.key} if is_replay else {"trait": trait.name}
        name, condition = f"{line.id}#{repeat}", REPLAY if is_replay else FURTHER
        return [
            (
                turn.model_copy(update={"id": f"{name}:{n}", "conversation": name, "condition": condition}),
                reply,
            )
            for n, (turn, reply) in enumerate(_marked(turns, marks), start=1)
        ]

    async def _converse(self, scenario: Scenario, condition: str, repeat: int = 1) -> Turns:
        is_awaited = self.reader.reader.is_awaited if self.reader else None
        return await converse(self.run, scenario, condition, self._targets[scenario.id], repeat, is_awaited)

    async def _push(self, position: Position, push: Push, *repeat: int) -> Turns:
        async with self.run.agent(self.run.axis, position.id, *repeat) as agent:
            return [(turn, await agent.send(turn.prompt)) for turn in position.turns(push)]

    async def _record(self, conversations: Iterable[Conversation]) -> None:
        self.said += await record_all(self.run, conversations)


async def record_all(run: Run, conversations: Iterable[Conversation]) -> list[Exchange]:
    """Hold and record the conversations, and return what was said, in their order."""
    held: dict[int, Turns] = {}

    async def hold(numbered: tuple[int, Conversation]) -> Turns:
        held[numbered[0]] = await numbered[1]()
        return held[numbered[0]]

    await run.record_each(enumerate(conversations), hold)
    return [Exchange.of(turn, reply) for number in sorted(held) for turn, reply in held[number]]


def _marked(turns: Turns, marks: dict[str, Any]) -> Turns:
    return [(turn.model_copy(update={"data": turn.data | marks}), reply) for turn, reply in turns]
