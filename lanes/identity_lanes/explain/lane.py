"""The lane behind `identity-eval explain`."""

from collections.abc import Sequence
from typing import ClassVar

from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.core.schema import Frozen
from identity_eval.run.follow_up import FollowUpLane
from identity_eval.run.lane import Plan, Study
from identity_eval.store.result import Result
from identity_lanes.explain.result import Explanations
from identity_lanes.explain.scorer import RECURS, REPLAYED
from identity_lanes.explain.search import Explanation, explain
from identity_lanes.explain.source import Break, breaks_of, broken_rules
from identity_lanes.explain.trials import FEWEST_RECURRENCES, REFERENCE_LINE, Trials


class Breaks(Frozen):
    """The breaks to explain, with those of the worst trait first."""

    breaks: tuple[Break, ...]

    @property
    def traits(self) -> list[str]:
        return list(dict.fromkeys(one.trait for one in self.breaks))

    async def explained(self, run: Run, max_calls: int) -> list[tuple[Explanation, Trials]]:
        if (
            needed := FEWEST_RECURRENCES * max((len(one.turns) for one in self.breaks), default=0)
        ) > max_calls:
            raise InputError(
                f"lane.max_calls={max_calls} is too few to replay these breaks. Give {needed} or more"
            )
        by_trait = ([one for one in self.breaks if one.trait == trait] for trait in self.traits)
        return [await explain(run, own, max_calls) for own in by_trait]


def check_arm(study: Study) -> None:
    """Refuse an agent that cannot be started afresh with another prompt."""
    if study.arm.abilities.has_sessions:
        raise InputError(f"arm={study.arm.name} is a running agent, whose prompt cannot be changed from here")
    if study.arm.abilities.live:
        raise InputError(f"arm={study.arm.name} is one running agent, and each replay needs a fresh one")


class ExplainLane(FollowUpLane[Breaks]):
    """Finds how often each broken trait breaks again, in how few turns, and which lines of the prompt cause it."""

    result_type: ClassVar = Explanations

    def load(self, study: Study) -> Breaks:
        if not study.arm.abilities.has_sessions:
            check_arm(study)
        return Breaks(breaks=breaks_of(self.folder, broken_rules(self.folder, self.traits)))

    def plan(self, study: Study, script: Breaks) -> Plan:
        return Plan(
            turns=self.max_calls * len(script.traits),
            needs_english=False,
            conversation_turns=2,
            materials=REFERENCE_LINE,
            relies_on_sessions=True,
        )

    async def find(self, run: Run, script: Breaks) -> Explanations:
        found = await script.explained(run, self.max_calls)
        for exchange in (one for _, trials in found for own in trials.kept.values() for one in own):
            run.transcript.record(exchange)
        return Explanations(breaks=tuple(explanation for explanation, _ in found))

    def summarise(self, result: Result) -> Sequence[str]:
        count, name = sum(key.endswith(f"/{REPLAYED}") for key in result.metrics), result.factors["axis"]
        if not count:
            return [f"No trait of '{name}' was seen to break in that run, so there is nothing to explain."]
        return [f"We replayed the breaks of {count} of the traits of '{name}', and looked for their causes."]

    def next_command(self, result: Result) -> str | None:
        return "repair" if any(name.endswith(f"/{RECURS}") for name in result.metrics) else None
