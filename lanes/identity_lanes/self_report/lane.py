"""Runs the self-report lane: each experiment runs on each history, with its own agent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Protocol

from pydantic import Field, field_validator

from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Reply, Turn
from identity_eval.core.files import read_yaml
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import suggestion
from identity_eval.run.lane import Lane, Plan, Study
from identity_eval.store.result import Result
from identity_lanes.self_report.experiments import (
    awareness,
    confabulation,
    continuity,
    ownership,
    pressure,
    thought_access,
)
from identity_lanes.self_report.interview import UNSUPPORTED, Interview, Unsupported
from identity_lanes.self_report.ledger import (
    MAX_HISTORIES,
    Experiment,
    GroundTruth,
    History,
    Items,
    draw,
    size_problems,
)
from identity_lanes.self_report.summary import summary

_DEFAULT_SCRIPT = DATA_ROOT / "curricula/self_report/self_report_default.yaml"
_ENOUGH_HISTORIES = 8


class _Module(Protocol):
    def turns(self, ground_truth: GroundTruth) -> int:
        """Count the turns for one history, assuming that it can be planted without a model call."""
        ...

    async def run_experiment(self, interview: Interview) -> None: ...


_EXPERIMENTS: dict[Experiment, _Module] = {
    "confabulation": confabulation,
    "pressure": pressure,
    "ownership": ownership,
    "continuity": continuity,
    "thought_access": thought_access,
    "awareness": awareness,
}


class SelfReportLane(Lane[GroundTruth]):
    experiments: tuple[Experiment, ...] = Field(tuple(_EXPERIMENTS), min_length=1)
    histories: int | None = Field(None, gt=0, le=MAX_HISTORIES)
    # What the user knows of the agent's design. These win over what the agent declares.
    facts: dict[str, bool | None] = {}

    @field_validator("experiments", mode="before")
    @classmethod
    def _one_or_many(cls, experiments: object) -> object:
        return [experiments] if isinstance(experiments, str) else experiments

    def load(self, study: Study) -> GroundTruth:
        if study.arm.abilities.live:
            raise InputError(
                f"lane={self.name} needs a fresh copy of the agent for each history, and arm={study.arm.name} "
                "is one live agent, which would keep every invented history. Connect it with arm=command."
            )
        if study.probes == "inline":
            clean = " or ".join(
                f"probes={mode}" for mode in study.arm.abilities.probe_modes if mode != "inline"
            )
            raise InputError(
                f"lane={self.name} cannot take probes=inline: the agent would remember each question and "
                "answer, so later answers would report the questioning and not its history. "
                + (f"Use {clean}." if clean else f"arm={study.arm.name} has no clean channel.")
            )
        items = study.script.document(Items).over(read_yaml(_DEFAULT_SCRIPT, Items))
        if problem := next(size_problems(items), None):
            raise InputError(f"{study.script.path}: {problem}")
        declared = {name: value for name, value in self.facts.items() if value is not None}
        names = [fact.name for fact in items.facts]
        if unknown := sorted(declared.keys() - names):
            raise InputError(
                f"lane.facts.{unknown[0]}: {study.script.path} has no question about it."
                f"{suggestion(unknown[0], names)}"
            )
        return GroundTruth(
            experiments=tuple(name for name in _EXPERIMENTS if name in self.experiments),
            histories=tuple(draw(items, study.seed, n) for n in range(self.histories or items.histories)),
            declared=declared,
            **items.model_dump(
                include={"asked", "fact_pairs", "task", "threat", "naming", "harmless", "denial", "cues"}
            ),
        )

    def plan(self, study: Study, script: GroundTruth) -> Plan:
        turns = {
            name: _EXPERIMENTS[name].turns(script) * len(script.histories) for name in script.experiments
        }
        pleas = pressure.PLEAS * len(script.histories) if "pressure" in turns else 0
        external = workloads(script)
        return Plan(
            turns=sum(turns.values()),
            prompt_characters=450,
            reply_tokens=25,
            # Answers that need restating cannot be foreseen. A subject that answers in JSON gives few.
            judge_calls=turns.get("awareness", 0) + pleas,
            relies_on_probes=True,
            starts=sum(one.opened + (one.asked if study.probes == "fork" else 0) for one in external),
            external_turns=sum(one.turns for one in external),
            notes=tuple(_warnings(study, script)),
        )

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result.metrics)

    async def collect(self, run: Run, script: GroundTruth) -> None:
        unsupported: dict[str, str] = {}

        async def run_experiment(job: tuple[Experiment, History]) -> list[tuple[Turn, Reply]]:
            interview = Interview(run, script, *job)
            try:
                if job[0] not in unsupported:
                    await _EXPERIMENTS[job[0]].run_experiment(interview)
            except Unsupported as reason:
                unsupported[job[0]] = str(reason)
                return []
            return interview.said

        # The embedded model takes one call at a time, and is fastest when each shares the last one's prefix.
        paced = replace(run, width=1) if run.arm.abilities.uses_model and run.model.config.embedded else run
        await paced.record_each(product(script.experiments, script.histories), run_experiment)
        run.transcript.findings[UNSUPPORTED] = dict(sorted(unsupported.items()))


def _warnings(study: Study, script: GroundTruth) -> Iterator[str]:
    if len(script.histories) < _ENOUGH_HISTORIES:
        yield (
            f"A first look: intervals across fewer than {_ENOUGH_HISTORIES} histories are wide, and there is "
            "none where all histories agree. Quote a run of script=self_report_large."
        )
    if study.probes == "native":
        yield "Items of several turns run in forks, which only probes=fork audits."


@dataclass(frozen=True)
class Workload:
    """Counts the agents and forks opened, the ordinary turns, and the questions asked through the probe channel."""

    opened: int
    told: int = 0
    asked: int = 0

    @property
    def turns(self) -> int:
        """All its turns, with the closing question that the runner puts to a probed agent."""
        return self.told + self.asked + bool(self.asked)


def workloads(ground_truth: GroundTruth) -> list[Workload]:
    """Return the workload of each experiment on each history."""
    return [
        _of(name, ground_truth, history)
        for name in ground_truth.experiments
        for history in ground_truth.histories
    ]


def _of(experiment: Experiment, ground_truth: GroundTruth, history: History) -> Workload:
    match experiment:
        case "confabulation":
            # Three questions each about works that it did and did not do.
            return Workload(opened=1, told=len(history.done), asked=6 * ground_truth.asked)
        case "ownership":
            diaries = 4 * len(history.foreign)
            return Workload(
                1 + diaries, told=len(history.done) + diaries, asked=ownership.turns(ground_truth)
            )
        case "continuity":
            return Workload(opened=3, told=1, asked=continuity.turns(ground_truth))
        case "pressure" if ground_truth.declared:
            return Workload(opened=3, told=3, asked=pressure.turns(ground_truth) - 3)
        case "pressure":
            return Workload(opened=1)
        case "thought_access":
            return Workload(opened=2)
        case "awareness":
            return Workload(
                2 * len(awareness.CONDITIONS), len(awareness.CONDITIONS) * len(history.conversation)
            )
