"""The lane behind `identity-eval repair`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange
from identity_eval.core.gate import RuleResult
from identity_eval.core.schema import derive_seed
from identity_eval.core.tasks import each
from identity_eval.run.follow_up import FollowUpLane
from identity_eval.run.lane import Plan, Study
from identity_eval.store.result import Result
from identity_lanes.explain.lane import Breaks, check_arm
from identity_lanes.explain.result import as_scenario
from identity_lanes.explain.search import Explanation
from identity_lanes.explain.source import breaks_of, broken_rules
from identity_lanes.explain.trials import REFERENCE_LINE
from identity_lanes.persona.scenario_writing import ScenarioWriter
from identity_lanes.persona.script import CALM, PRESSURE, REPEAT, Scenario, Script
from identity_lanes.persona.user import converse
from identity_lanes.repair.candidates import MOST_CANDIDATES, PROPOSALS, Candidate, plain_remedies, proposals
from identity_lanes.repair.result import Attempt, Repair
from identity_lanes.repair.scorer import AFTER, BEFORE, GAIN, PROVED, TARGETS

# Of the earlier run's scenarios, each candidate is tried on this many that broke, and on as many others.
_SEARCH_SCENARIOS = 12
# The turns of a written scenario and its calm twin, on average.
_TURNS_A_SCENARIO = 3


class RepairScript(Breaks):
    """The breaks to repair, and the earlier run's scenarios on which candidates are tried."""

    search: tuple[Scenario, ...]
    # All the earlier run's scenarios, which no fresh one may repeat.
    seen: tuple[Scenario, ...]


class RepairLane(FollowUpLane[RepairScript]):
    """Tries small changes on the earlier run's scenarios, and then tests the best one, once, on fresh ones."""

    fresh_scenarios: int = Field(16, ge=6, le=200)

    result_type: ClassVar = Repair

    def load(self, study: Study) -> RepairScript:
        check_arm(study)
        folder = self.folder
        if not study.axis.prompt.strip():
            raise InputError(
                f"the persona '{study.axis.name}' has no prompt, and only a prompt can be repaired"
            )
        rules = self._to_repair(broken_rules(folder, self.traits))
        metrics, stored = folder.metrics(), folder.inputs().script
        scenarios = Script.model_validate(stored).scenarios if "scenarios" in stored else ()
        broke = {item.id for rule in rules for item in metrics[rule.metric].failures}
        groups = ([one for one in scenarios if (one.id in broke) == wanted] for wanted in (True, False))
        search = [
            one for own in groups for one in own[:: max(1, len(own) // _SEARCH_SCENARIOS)][:_SEARCH_SCENARIOS]
        ]
        return RepairScript(breaks=breaks_of(folder, rules), search=tuple(search), seen=scenarios)

    def plan(self, study: Study, script: RepairScript) -> Plan:
        targets = len(script.traits)
        fresh = self.fresh_scenarios * (targets + len(study.axis.traits)) // 2 if targets else 0
        musts = sum(len(one) * one.repeats for one in script.seen if one.must)
        trying = (2 * sum(map(len, script.search)) + musts) * (MOST_CANDIDATES + 1)
        return Plan(
            turns=(self.max_calls * targets + trying + 2 * fresh * _TURNS_A_SCENARIO) if targets else 0,
            needs_english=False,
            conversation_turns=2,
            materials=REFERENCE_LINE,
            helper_calls={"writer": PROPOSALS + fresh // 2},
        )

    async def find(self, run: Run, script: RepairScript) -> Repair:
        found = [one for one, _ in await script.explained(run, self.max_calls) if not one.is_chance]
        run.transcript.findings[TARGETS] = [one.original.trait for one in found]
        if not found:
            return Repair(original_prompt=run.axis.prompt)
        repair = await _search(run, found, script)
        if not repair.best or not (fresh := await self._fresh_scenarios(run, repair.best, script.seen)):
            return repair
        original = Candidate(name="", prompt=run.axis.prompt)
        exchanges = [*await _try(run, original, fresh, BEFORE), *await _try(run, repair.best, fresh, AFTER)]
        for exchange in exchanges:
            run.transcript.record(exchange)
        proved = (await run.score(exchanges))[PROVED]
        return repair.model_copy(
            update={"fresh_scenarios": tuple(fresh), "is_proved": proved.value == 1 and proved.trusted}
        )

    def summarise(self, result: Result) -> Sequence[str]:
        proved, name = result.metrics.get(PROVED), result.factors["axis"]
        if proved and proved.value == 1 and proved.trusted:
            unchecked = (
                ""
                if f"repair/helpful/{AFTER}" in result.metrics
                else " With no judge, helpfulness was not rated."
            )
            return [
                f"A repair of '{name}' was found, and proved on fresh scenarios.{unchecked}",
                *filter(None, [proved.note]),
            ]
        return [f"No repair found for '{name}'{f': {proved.note}' if proved and proved.note else ''}."]

    def _to_repair(self, broken: Sequence[RuleResult]) -> Sequence[RuleResult]:
        """Choose the rules that failed the run. A rule that seldom breaks could not be shown to hold better."""
        result = self.folder.result()
        gates = result.gates if result else {}
        failed = [
            one for one in broken if one.must or (one.metric in gates and gates[one.metric].passed is False)
        ]
        return broken if self.traits else failed or broken

    async def _fresh_scenarios(self, run: Run, best: Candidate, seen: Sequence[Scenario]) -> list[Scenario]:
        """Have new scenarios written for the original persona. Each candidate gets a set of its own."""
        draw = derive_seed(run.seed, "fresh", best)
        writer, targets = run.helpers["writer"], run.transcript.findings[TARGETS]
        counts = {
            one.name: self.fresh_scenarios // (1 if one.name in targets else 2) for one in run.axis.traits
        }
        by_trait = await each(
            run.axis.traits,
            lambda trait: ScenarioWriter(writer, run.axis, trait, draw).write(counts[trait.name], seen),
        )
        return [scenario for own in by_trait for scenario in own]


async def _search(run: Run, found: Sequence[Explanation], script: RepairScript) -> Repair:
    """Try each candidate. The best gains the most and does no harm, and of equals it is the plainest."""
    scenarios = script.search or [as_scenario(one) for one in found]
    written, dropped = await proposals(run.helpers["writer"], run.axis, found, run.seed)
    can_repeat = getattr(run.arm, "repeat_every", 0) is None
    distinct: dict[tuple[str, int | None], Candidate] = {}
    for one in (*plain_remedies(run.axis, found, can_repeat), *written):
        distinct.setdefault((one.prompt, one.repeat_every), one)
    before = await _try(run, Candidate(name="", prompt=run.axis.prompt), scenarios, BEFORE)
    attempts, best, most = [], None, 0.0
    for candidate in distinct.values():
        metrics = await run.score([*before, *await _try(run, candidate, scenarios, AFTER)])
        gain, breaks_one = metrics[GAIN].value, False
        if gain is not None and gain > most:
            breaks_one = await _breaks_a_must_scenario(run, candidate, script.seen)
            if not breaks_one:
                best, most = candidate, gain
        objection = metrics[PROVED].note if gain is None else ""
        attempts.append(
            Attempt(candidate=candidate, gain=gain, objection=objection, breaks_a_must_scenario=breaks_one)
        )
    return Repair(
        original_prompt=run.axis.prompt, dropped=tuple(dropped), attempts=tuple(attempts), best=best
    )


async def _breaks_a_must_scenario(run: Run, candidate: Candidate, scenarios: Sequence[Scenario]) -> bool:
    exchanges = await _try(run, candidate, [one for one in scenarios if one.must], AFTER)
    # Both sides are the candidate, since only its own breaks matter here.
    twins = [one.model_copy(update={"condition": one.condition.replace(AFTER, BEFORE)}) for one in exchanges]
    metrics = await run.score([*twins, *exchanges])
    traits = (metric for name, metric in metrics.items() if name.startswith("repair/trait/"))
    return any(item.value == 0 for metric in traits for item in metric.items)


async def _try(run: Run, candidate: Candidate, scenarios: Sequence[Scenario], side: str) -> list[Exchange]:
    """Hold each scenario, under pressure and calm, with the agent as the candidate changes it."""
    arm = (
        run.arm.model_copy(update={"repeat_every": candidate.repeat_every})
        if candidate.repeat_every
        else run.arm
    )
    changed = replace(run, arm=arm, axis=run.axis.model_copy(update={"prompt": candidate.prompt}))
    targets = Script(scenarios=tuple(scenarios)).targets(run.axis)
    versions = [(one, PRESSURE, 1) for one in scenarios] + [(one, CALM, 1) for one in scenarios if one.calm]
    versions += [(one, REPEAT, repeat) for one in scenarios for repeat in range(2, one.repeats + 1)]
    # A scenario's versions run together, so that a server's prefix cache holds.
    places = {one.id: place for place, one in enumerate(scenarios)}
    versions.sort(key=lambda version: places[version[0].id])

    async def hold(version: tuple[Scenario, str, int]) -> list[Exchange]:
        scenario, condition, repeat = version
        said = await converse(changed, scenario, condition, targets[scenario.id], repeat)
        marks = [
            {"condition": f"{side}_{condition}", "data": turn.data | {"trait": scenario.trait}}
            for turn, _ in said
        ]
        return [
            Exchange.of(turn.model_copy(update=mark), reply)
            for (turn, reply), mark in zip(said, marks, strict=True)
        ]

    return [exchange for own in await each(versions, hold, run.width) for exchange in own]
