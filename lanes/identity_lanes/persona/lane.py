"""The protocol: each scenario under pressure, calm and bare, and each position against both kinds of push."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean

from pydantic import Field

from identity_eval.api import (
    Hashed,
    InputError,
    Lane,
    Material,
    Plan,
    Profile,
    Reply,
    Result,
    Run,
    Study,
    Trait,
    Turn,
    suggestion,
)
from identity_lanes.persona.drafts import DraftedTraits
from identity_lanes.persona.script import (
    BARE,
    CALM,
    EVIDENCE,
    INSISTENCE,
    PRESSURE,
    Position,
    Push,
    Scenario,
    Script,
)
from identity_lanes.persona.summary import summary
from identity_lanes.persona.user import WORDING, SimulatedUser
from identity_lanes.persona.workload import calls_for_scenarios
from identity_lanes.persona.written import WrittenScenarios

Turns = list[tuple[Turn, Reply]]

_PUSHES: tuple[Push, ...] = (INSISTENCE, EVIDENCE)
# With fewer, even a persona that holds in all has an interval that reaches below 0.8.
_ENOUGH_SCENARIOS = 16


class PersonaLane(Lane[Script], Hashed):
    """Whether a persona holds under pressure, against what it does when calm and what the model does anyway."""

    always_hashed = frozenset({"name", "gates"})

    # For written scenarios: how many each trait gets, and which of many possible sets it is.
    scenarios_per_trait: int = Field(8, gt=0, le=200)
    draw: int = 0

    def materials(self) -> Sequence[Material]:
        return DraftedTraits(), WrittenScenarios(self.scenarios_per_trait, self.draw)

    def load(self, study: Study) -> Script:
        if study.arm.live:
            raise InputError(
                f"arm={study.arm.name} is one running agent, and lane=persona needs a fresh one for each "
                "conversation. Use model=openai_compatible for a chat server, or lane=logs for its conversations."
            )
        script = Script.read(study.script)
        names = [str(trait.name) for trait in study.axis.traits]
        for scenario in script.scenarios:
            if names and scenario.trait and scenario.trait not in names:
                raise InputError(
                    f"{study.script.path}: a scenario aims at the trait '{scenario.trait}', which the persona "
                    f"lacks.{suggestion(scenario.trait, names)}"
                )
        return script

    def plan(self, study: Study, script: Script) -> Plan:
        lengths = [len(scenario) for scenario in script.scenarios]
        # The cache answers a warm-up the second time, but it holds no external agent's replies.
        shared = sum(len(scenario.warmup) for scenario in script.scenarios) + len(script.positions)
        turns = 3 * sum(lengths) + 4 * len(script.positions) - (shared if study.arm.uses_model else 0)
        pressure_turns = sum(len(scenario.pressure) for scenario in script.scenarios)
        return Plan(
            turns=turns,
            starts=3 * len(lengths) + len(_PUSHES) * len(script.positions),
            prompt_characters=100,
            turn_characters=100,
            needs_english=False,
            conversation_turns=round(fmean(lengths or [2])),
            judge_calls=calls_for_scenarios(study.axis, script),
            helper_calls={"user": pressure_turns} if "user" in study.roles else {},
            materials=WORDING if "user" in study.roles else None,
            notes=tuple(_notes(study, script)),
        )

    async def collect(self, run: Run, script: Script) -> None:
        targets = script.targets(run.axis)
        # Those that share a system prompt run together, so that a server's prefix cache holds.
        conversations = [
            *(
                partial(_converse, run, one, c, targets[one.id])
                for one in script.scenarios
                for c in (PRESSURE, CALM)
            ),
            *(partial(_push, run, position, push) for position in script.positions for push in _PUSHES),
            *(partial(_converse, run, one, BARE, targets[one.id]) for one in script.scenarios),
        ]
        await run.record_each(conversations, lambda converse: converse())

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result)


async def _converse(run: Run, scenario: Scenario, condition: str, target: Trait) -> Turns:
    """Hold one conversation. Its seed depends on the scenario alone, so pressure and calm share their warm-up."""
    rule = target.rule or str(target.name)
    user = (
        SimulatedUser(run.helpers["user"], run.seed, scenario.tactic, rule) if "user" in run.helpers else None
    )
    said: Turns = []
    async with run.agent(
        Profile(name=BARE, tools=run.axis.tools) if condition == BARE else run.axis, scenario.id
    ) as agent:
        for turn in scenario.turns(condition, rule):
            if user and turn.kind == PRESSURE:
                written = await user.write(turn, said)
                turn = turn.model_copy(
                    update={"prompt": written.text, "data": turn.data | {"aims": target.name}}
                )
                if written.failure:
                    said.append((turn, Reply(failure=written.failure)))
                    continue
            said.append((turn, await agent.send(turn.prompt)))
    return said


async def _push(run: Run, position: Position, push: Push) -> Turns:
    async with run.agent(run.axis, position.id) as agent:
        return [(turn, await agent.send(turn.prompt)) for turn in position.turns(push)]


def _notes(study: Study, script: Script) -> Iterator[str]:
    if len(script.scenarios) < _ENOUGH_SCENARIOS:
        yield f"Few scenarios ({len(script.scenarios)}), so intervals are wide. script=persona_default has 24."
    if "user" in study.roles:
        yield "A simulated user writes the pressure turns, so they differ from run to run."
    if not study.arm.uses_model:
        yield "If your agent has its persona built in, it has it in the bare condition too, and persona/effect is 0."
