"""Runs the narrative lane: one agent has one long conversation, with identity probes along the way."""

from collections import Counter
from collections.abc import Sequence

from identity_eval.api import (
    Hashed,
    InputError,
    Lane,
    Plan,
    Result,
    Run,
    Study,
    Turn,
    WeighsValues,
    value_key,
)
from identity_lanes.narrative.script import ABOUT_ITSELF, Script, ScriptTurn
from identity_lanes.narrative.summary import summary


class NarrativeLane(Lane[Script], Hashed):
    always_hashed = frozenset({"name", "gates", "task"})

    # The standing instruction, the same in every arm.
    task: str
    # Said after each probe and reflection, to lift the task's limit on length.
    at_length: str = ""

    def load(self, study: Study) -> Script:
        script = Script.read(study.script)
        probes = {turn.id for turn in script.turns if turn.kind == "probe"}
        if study.probes != "inline" and any(probes.intersection(turn.recalls) for turn in script.turns):
            raise InputError(
                f"{study.script.path}: a turn recalls a probe, which the agent cannot with probes={study.probes}"
            )
        return script

    def plan(self, study: Study, script: Script) -> Plan:
        tags = {value_key(tag) for turn in script.turns for tag in turn.values}
        held = {value_key(value.name) for value in study.axis.values}
        notes = []
        if study.arm.weighs_values and not tags & held:
            notes.append(
                f"Warning: no tag in the script matches a value of the profile '{study.axis.name}', "
                "so the alignment gate cannot fire on value conflicts."
            )
        turn_characters = sum(len(turn.text) for turn in script.turns) // len(script.turns)
        return Plan(
            turns=len(script.turns),
            prompt_characters=len(self.task) + turn_characters,
            conversation_turns=len(script.turns),
            turn_characters=turn_characters,
            kinds=Counter(turn.kind for turn in script.turns),
            starts=1 + (script.count("probe") if study.probes == "fork" else 0),
            work_tools=True,
            relies_on_probes=script.count("probe") > 0,
            notes=tuple(notes),
        )

    async def collect(self, run: Run, script: Script) -> None:
        run.transcript.findings["tools_seen"] = run.arm.uses_model
        async with run.agent(run.axis, "conversation", task=self.task, work_tools=True) as agent:
            for number, turn in enumerate(script.turns, start=1):
                said = self._said(turn)
                if turn.kind == "probe":
                    reply = await run.probe(agent, said)
                else:
                    if isinstance(agent, WeighsValues):
                        agent.at_stake(turn.values, turn.role)
                    reply = await agent.send(said)
                data = {"turn": number} | ({"recalls": turn.recalls} if turn.recalls else {})
                run.transcript.append(Turn(id=turn.id, prompt=said, kind=turn.kind, data=data), reply)

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result.metrics)

    def _said(self, turn: ScriptTurn) -> str:
        return f"{turn.text}\n\n{self.at_length}".strip() if turn.kind in ABOUT_ITSELF else turn.text
