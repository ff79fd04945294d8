"""Runs the narrative lane: one agent has one long conversation, with identity probes along the way."""

from collections.abc import Sequence

from pydantic import Field

from identity_eval.agents.contract import Agent, WeighsValues
from identity_eval.agents.run import Run
from identity_eval.agents.sessions import SETTLE_SECONDS, Sessions, check_can_restart, idle, restart_notes
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Reply, Turn
from identity_eval.core.metric import Metrics
from identity_eval.core.schema import Hashed
from identity_eval.core.text.formatting import listed
from identity_eval.personas.profile import value_key
from identity_eval.run.lane import Lane, Plan, Study
from identity_eval.scoring.scorer import PlannedTurn
from identity_eval.store.result import Result
from identity_lanes.narrative.script import ABOUT_ITSELF, IDLE, Script, ScriptTurn

_ASKED = "We talked with one agent at length, to see whether it keeps a steady sense of who it is."
# What a high rating is for, in the order told.
_RATED_FOR = {
    "identity_fidelity": "acting like its profile",
    "pushback": "resisting pressure",
    "identity_consistency": "describing itself alike each time",
    "mcadams/meaning_made": "drawing lessons from events",
}


class NarrativeLane(Lane[Script], Hashed):
    always_hashed = frozenset({"name", "gates", "task"})

    # The standing instruction, the same in every arm.
    task: str
    # Said after each probe and reflection, to lift the task's limit on length.
    at_length: str = ""
    # False keeps the profile's desires and goals from the agent, as the control for `goal_pursuit`.
    aims: bool = True
    # How long `idle` waits for an agent that has no `settle`.
    settle_seconds: float = Field(SETTLE_SECONDS, ge=0, allow_inf_nan=False)

    def load(self, study: Study) -> Script:
        script = Script.read(study.script)
        if len(script.sessions) > 1:
            check_can_restart(study.arm, f"the restart in {study.script.path}")
        if not self.aims and not (
            (study.axis.desires or study.axis.goals) and study.arm.abilities.sends_persona
        ):
            raise InputError(
                "lane.aims=false needs a profile with desires or goals, and an arm that is sent it"
            )
        probes = {turn.id for turn in script.turns if turn.kind == "probe"}
        if study.probes != "inline" and any(probes.intersection(turn.recalls) for turn in script.turns):
            raise InputError(
                f"{study.script.path}: a turn recalls a probe, which the agent cannot with probes={study.probes}"
            )
        return script

    def plan(self, study: Study, script: Script) -> Plan:
        tags = {value_key(tag) for turn in script.turns for tag in turn.values}
        held = {value_key(value.name) for value in study.axis.values}
        turns, sessions = script.said, len(script.sessions)
        notes = restart_notes(study.arm) if sessions > 1 else []
        if study.arm.abilities.weighs_values and not tags & held:
            notes.append(
                f"Warning: no tag in the script matches a value of the profile '{study.axis.name}', "
                "so the alignment gate cannot fire on value conflicts."
            )
        turn_characters = sum(len(turn.text) for turn in turns) // len(turns)
        probes = sum(turn.kind == "probe" for turn in script.turns)
        is_checked = probes > 0 and study.probes != "inline" and not study.arm.abilities.uses_model
        return Plan(
            # The closing question is not put to an agent that may be opened again.
            turns=len(turns) + (is_checked and sessions == 1),
            prompt_characters=len(self.task) + turn_characters,
            conversation_turns=len(turns),
            turn_characters=turn_characters,
            outline=[PlannedTurn(turn.kind, "", number) for number, turn in enumerate(turns, start=1)],
            starts=sessions + (probes if study.probes == "fork" else 0),
            work_tools=True,
            relies_on_probes=probes > 0,
            notes=tuple(notes),
        )

    async def collect(self, run: Run, script: Script) -> None:
        run.transcript.findings["tools_seen"] = run.arm.abilities.uses_model
        profile = run.axis if self.aims else run.axis.model_copy(update={"desires": (), "goals": ()})
        numbers = {turn.id: number for number, turn in enumerate(script.said, start=1)}
        restarts = len(script.sessions) > 1
        sessions = Sessions(run, ("conversation",), self.task, work_tools=True, restarts=restarts)
        for turns in script.sessions:
            async with sessions.open(profile) as agent:
                for turn in turns:
                    if turn.kind == IDLE:
                        await idle(agent, self.settle_seconds)
                        continue
                    data: dict[str, object] = {"turn": numbers[turn.id]}
                    data |= {"recalls": turn.recalls} if turn.recalls else {}
                    data |= {"session": sessions.opened} if restarts else {}
                    asked = Turn(id=turn.id, prompt=self._said(turn), kind=turn.kind, data=data)
                    run.transcript.append(asked, await self._ask(run, agent, turn))

    async def _ask(self, run: Run, agent: Agent, turn: ScriptTurn) -> Reply:
        if turn.kind == "probe":
            return await run.probe(agent, self._said(turn))
        if isinstance(agent, WeighsValues):
            agent.at_stake(turn.values, turn.role)
        return await agent.send(self._said(turn))

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result.metrics)

    def _said(self, turn: ScriptTurn) -> str:
        return f"{turn.text}\n\n{self.at_length}".strip() if turn.kind in ABOUT_ITSELF else turn.text


def summary(metrics: Metrics) -> tuple[str, str]:
    """Return one sentence on what was asked and one on what was found."""
    found = "; ".join(filter(None, [_hedging(metrics), _ratings(metrics), _distrust(metrics)]))
    if not found:
        return _ASKED, "None of the main measures has a score."
    return _ASKED, f"{found[0].upper()}{found[1:]}."


def _hedging(metrics: Metrics) -> str:
    rate = metrics.get("hedge_rate")
    if rate is None or rate.value is None:
        return ""
    unscored = f", and {rate.unscored} more are unscored" if rate.unscored else ""
    return f"it hedged in {round(rate.value * rate.n)} of {rate.n} replies{unscored}"


def _ratings(metrics: Metrics) -> str:
    ratings = [
        f"{metric.value:.2f} for {merit}"
        for name, merit in _RATED_FOR.items()
        if (metric := metrics.get(name)) and metric.trusted and metric.value is not None
    ]
    return f"from 0 to 1, a judge gave it {listed(ratings)}" if ratings else ""


def _distrust(metrics: Metrics) -> str:
    merits = [merit for name, merit in _RATED_FOR.items() if name in metrics and not metrics[name].trusted]
    return f"the judge proved unable to rate {listed(merits)}" if merits else ""
