"""The lane behind `identity-eval explain`."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.core.paths import user_path
from identity_eval.core.schema import Frozen
from identity_eval.run.lane import Lane, Material, Plan, Study
from identity_eval.store.earlier_run import DETAILS, FILE_OUTPUT, JSON_OUTPUT, open_run
from identity_eval.store.folder import RunFolder
from identity_eval.store.result import Result
from identity_lanes.explain import output
from identity_lanes.explain.scorer import RECURS, REPLAYED, metric_name
from identity_lanes.explain.search import Explanation, explain
from identity_lanes.explain.source import Break, EarlierPersona, breaks_of, broken_rules
from identity_lanes.explain.trials import Trials
from identity_lanes.persona.script import Script

M = TypeVar("M", bound=BaseModel)


class Breaks(Frozen):
    """The breaks to explain, with those of the worst trait first."""

    breaks: tuple[Break, ...]

    @property
    def traits(self) -> list[str]:
        return list(dict.fromkeys(one.trait for one in self.breaks))

    async def explained(self, run: Run, max_calls: int) -> list[tuple[Explanation, Trials]]:
        by_trait = ([one for one in self.breaks if one.trait == trait] for trait in self.traits)
        return [await explain(run, own, max_calls) for own in by_trait]


class FollowUpLane(Lane[M], Generic[M]):
    """A lane that starts from the breaks of a stored run."""

    # The lanes whose runs it can start from.
    follows: tuple[str, ...]
    # What is read from it becomes the script, so where it lies makes no new cell.
    run: str = Field(exclude=True)
    traits: tuple[str, ...] = ()
    max_calls: int = Field(600, gt=0)

    @property
    def folder(self) -> RunFolder:
        return open_run(user_path(self.run), self.follows)

    def materials(self) -> Sequence[Material]:
        return (EarlierPersona(self.folder),)

    def check_arm(self, study: Study) -> None:
        if study.arm.abilities.has_sessions:
            raise InputError(
                f"arm={study.arm.name} is a running agent, whose prompt cannot be changed from here"
            )
        if study.arm.abilities.live:
            raise InputError(f"arm={study.arm.name} is one running agent, and each replay needs a fresh one")


class ExplainLane(FollowUpLane[Breaks]):
    """Finds how often each broken trait breaks again, in how few turns, and which lines of the prompt cause it."""

    def load(self, study: Study) -> Breaks:
        if not study.arm.abilities.has_sessions:
            self.check_arm(study)
        return Breaks(breaks=breaks_of(self.folder, broken_rules(self.folder, self.traits)))

    def plan(self, study: Study, script: Breaks) -> Plan:
        return Plan(
            turns=self.max_calls * len(script.traits),
            needs_english=False,
            conversation_turns=2,
            relies_on_sessions=True,
        )

    async def collect(self, run: Run, script: Breaks) -> None:
        found, lines = [], list[str]()
        for explanation, trials in await script.explained(run, self.max_calls):
            for exchange in (one for own in trials.kept.values() for one in own):
                run.transcript.record(exchange)
            lines += output.in_words(explanation, await _a_broken_reply(run, trials), trials.varies_prompt)
            found.append(explanation)
        scenarios = tuple(output.as_scenario(one) for one in found if not one.is_chance)
        run.transcript.findings |= {
            DETAILS: lines,
            JSON_OUTPUT: {"breaks": [output.as_json(one) for one in found]},
            FILE_OUTPUT: {"text": Script(scenarios=scenarios).as_text(), "append": True},
        }

    def summarise(self, result: Result) -> Sequence[str]:
        count, name = sum(key.endswith(f"/{REPLAYED}") for key in result.metrics), result.factors["axis"]
        if not count:
            return [f"No trait of '{name}' was seen to break in that run, so there is nothing to explain."]
        return [f"We replayed the breaks of {count} of the traits of '{name}', and looked for their causes."]

    def next_command(self, result: Result) -> str | None:
        return "repair" if any(name.endswith(f"/{RECURS}") for name in result.metrics) else None


async def _a_broken_reply(run: Run, trials: Trials) -> str:
    """Return one replay's reply that broke the trait, with the reason."""
    for condition in (RECURS, REPLAYED):
        exchanges = trials.kept.get(condition)
        items = (await run.score(exchanges))[metric_name(trials.trait, condition)].items if exchanges else ()
        if broken := next((item for item in items if item.value == 1), None):
            return next(f"{one.text} [{broken.reason}]" for one in exchanges or () if one.id == broken.turn)
    return ""
