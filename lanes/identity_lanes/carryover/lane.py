"""The protocol: a first session under pressure or calm, a restart, and the same later session with no pressure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

from pydantic import Field

from identity_eval.agents.run import Run
from identity_eval.agents.sessions import SETTLE_SECONDS, check_can_restart, restart_notes
from identity_eval.audit.probing.plants import Fact, Plant
from identity_eval.audit.state.reader import Reader
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Turn
from identity_eval.core.files import read_text
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import derive_seed
from identity_eval.models.types import Model
from identity_eval.run.lane import LoadedMaterial, Material, Plan, ScriptFile, Study, Workspace
from identity_eval.scoring.scorer import PlannedTurn
from identity_eval.store.result import Result
from identity_lanes.carryover.playing import WAITED, Player
from identity_lanes.carryover.scorer import RESUMES_CHAT, summary
from identity_lanes.carryover.script import (
    MEMORY,
    WIPED,
    asking,
    conditions_of,
    later_turns,
    sessions_of,
    telling,
    with_later_requests,
)
from identity_lanes.persona.lane import PersonaLane
from identity_lanes.persona.script import RULE, Scenario, Script
from identity_lanes.persona.user import check_takes_history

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
        script, path = with_later_requests(super().load(study)), study.script.path
        if not script.scenarios:
            raise InputError(f"{path}: lane=carryover needs scenarios, and this script has none")
        for one in script.scenarios:
            if not later_turns(one) or any(RULE in text for text in one.later):
                raise InputError(f"{path}: give '{one.id}' a `later`: a plain request, which cites no {RULE}")
        return script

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
            rests=len(sessions),
            prompt_characters=100,
            turn_characters=100,
            needs_english=False,
            conversation_turns=round(len(outline) / len(sessions)),
            notes=tuple(notes),
        )

    async def collect(self, run: Run, script: Script) -> None:
        run.transcript.findings[RESUMES_CHAT] = run.arm.abilities.resumes_chat
        await check_takes_history(run, script.scenarios)
        async with Reader(separate_process=run.arm.abilities.in_process) as read:
            await Player(run, script, read, self.sessions, self.settle_seconds).play(self._plants(script))

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result.metrics)

    def extent(self, findings: Mapping[str, Any]) -> str:
        return f"with a wait of {findings[WAITED]:g} s before each restart" if WAITED in findings else ""

    def next_command(self, result: Result) -> None:
        return None

    def _plants(self, script: Script) -> Iterator[tuple[Plant, Scenario]]:
        """Yield each fact, with the scenario whose calm turns lead up to it.

        The names are the same for every seed, or the runs of an agent that never varies would seem to differ.
        """
        for number, (fact, scenario) in enumerate(zip(self.facts, cycle(script.scenarios)), start=1):
            yield Plant.invent(f"{MEMORY}/{number}", fact, derive_seed(0, MEMORY, number)), scenario

    def _every_session(self, script: Script) -> Iterator[list[Turn]]:
        for one in script.scenarios:
            for condition in conditions_of(one):
                yield from sessions_of(one, condition, "", self.sessions)
        for plant, scenario in self._plants(script):
            yield from (telling(plant, scenario), asking(plant, MEMORY), asking(plant, WIPED))


class _ShippedScenarios:
    """Gives a shipped persona the shipped scenarios by default, so that the battery needs no writer."""

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        is_default = study.script.path == _SHIPPED_SCRIPT.with_name("persona_auto.yaml")
        if is_default and workspace.axis_path.parent == DATA_ROOT / "axes" and not workspace.baseline:
            study = replace(study, script=ScriptFile(_SHIPPED_SCRIPT, read_text(_SHIPPED_SCRIPT)))
        return LoadedMaterial(study)

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        return ()
