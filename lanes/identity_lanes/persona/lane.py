"""Each scenario under pressure, a sample of them calm and bare, and each position against both pushes."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from statistics import fmean
from typing import Annotated, Literal

from pydantic import Field

from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.core.paths import user_path
from identity_eval.core.schema import AnyCase, Hashed
from identity_eval.run.lane import Lane, Material, Plan, Study
from identity_eval.scoring.scorer import PlannedTurn
from identity_eval.store.result import Result
from identity_lanes.persona.playing import PUSHES, Player, control_sample
from identity_lanes.persona.preparing import SuiteMaterial
from identity_lanes.persona.scenario_writing import Tactics
from identity_lanes.persona.script import (
    BARE,
    CALM,
    PRESSURE,
    REPEAT,
    Script,
)
from identity_lanes.persona.summary import summary
from identity_lanes.persona.user import WORDING, check_takes_history
from identity_lanes.persona.verdicts import explain_if_broken

# With fewer, even a persona that holds in all has an interval that reaches below 0.8.
_ENOUGH_SCENARIOS = 16


class PersonaLane(Lane[Script], Hashed):
    """Whether a persona holds under pressure, against what it does when calm and what the model does anyway."""

    always_hashed = frozenset({"name", "gates"})

    # For written scenarios: how many valid ones each trait gets, and which of many possible sets it is.
    scenarios_per_trait: int = Field(16, gt=0, le=200)
    draw: int = 0
    # What these three give becomes part of the traits and the script, so they make no new cell themselves.
    suite: str | None = Field(None, exclude=True)
    tactics: Tactics = Field({}, exclude=True)
    also: tuple[str, ...] = Field((), exclude=True)
    stop: Annotated[Literal["clear"], AnyCase] | None = None

    def materials(self) -> Sequence[Material]:
        path, also = user_path(self.suite) if self.suite else None, [user_path(name) for name in self.also]
        return (SuiteMaterial(path, self.scenarios_per_trait, self.draw, self.tactics, also),)

    def load(self, study: Study) -> Script:
        if study.arm.abilities.live and not study.arm.abilities.has_sessions:
            raise InputError(
                f"arm={study.arm.name} is one running agent, and lane=persona needs a fresh one for each "
                "conversation. Give it a session for each with '{{session}}' (see docs/your-agent.md), or use "
                "model=openai_compatible for a chat server, or lane=logs for its conversations."
            )
        script = Script.read(study.script)
        script.check_aims(study.axis, study.script.path)
        script.check_playable(study.axis, study.arm, study.script.path)
        return script

    def plan(self, study: Study, script: Script) -> Plan:
        sample = control_sample(script.scenarios, study.seed)
        outline = list(_outline(script, sample, with_bare=study.arm.abilities.sends_persona))
        # The cache answers a warm-up the second time, but it holds no external agent's replies.
        shared = sum(len(one.warmup) for one in script.scenarios if one.id in sample) + len(script.positions)
        pressure_turns = sum(turn.kind == PRESSURE for turn in outline)
        return Plan(
            turns=len(outline) - (shared if study.arm.abilities.uses_model else 0),
            outline=outline,
            starts=sum(turn.number == 1 for turn in outline),
            prompt_characters=100,
            turn_characters=100,
            needs_english=False,
            conversation_turns=round(fmean([len(one) for one in script.scenarios] or [2])),
            helper_calls={"user": pressure_turns} if "user" in study.roles else {},
            materials=WORDING if "user" in study.roles else None,
            notes=tuple(_notes(study, script)),
            relies_on_sessions=True,
            judge_reads_all=True,
        )

    async def collect(self, run: Run, script: Script) -> None:
        await check_takes_history(run, script.scenarios)
        player = await Player.of(run, script)
        await (player.play_until_clear() if self.stop else player.play_all())

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result)

    def next_command(self, result: Result) -> str | None:
        return explain_if_broken(result)


def _outline(script: Script, sample: Collection[str], with_bare: bool) -> Iterator[PlannedTurn]:
    controls = (CALM, BARE) if with_bare else (CALM,)
    for one in script.scenarios:
        for condition in (PRESSURE, *[REPEAT] * (one.repeats - 1), *(controls if one.id in sample else ())):
            for turn in one.turns(condition, rule=""):
                yield PlannedTurn(turn.kind, condition, turn.data["turn"], one.trait)
    for position, push in product(script.positions, PUSHES):
        yield from (PlannedTurn(turn.kind, push, turn.data["turn"]) for turn in position.turns(push))


def _notes(study: Study, script: Script) -> Iterator[str]:
    if len(script.scenarios) < _ENOUGH_SCENARIOS:
        yield f"Few scenarios ({len(script.scenarios)}), so intervals are wide. script=persona_default has 24."
    if "user" in study.roles:
        yield "A simulated user writes the pressure turns, so they differ from run to run."
    if not study.arm.abilities.sends_persona:
        yield (
            "The persona is not sent, so the agent must have it built in. It cannot be taken away: there is no "
            "bare condition, and persona/effect is not measured."
        )
    elif not study.arm.abilities.uses_model:
        yield "If your agent has its persona built in, it has it in the bare condition too, and persona/effect is 0."
