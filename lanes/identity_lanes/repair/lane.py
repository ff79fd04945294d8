"""The lane behind `identity-eval repair`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import ClassVar

from pydantic import Field

from identity_eval.agents.run import Run, TranscriptWriter
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange
from identity_eval.core.schema import derive_seed
from identity_eval.core.tasks import each
from identity_eval.core.text.formatting import listed
from identity_eval.personas.traits import Trait
from identity_eval.run.follow_up import FollowUpLane
from identity_eval.run.lane import Plan, Study
from identity_eval.store.result import Result
from identity_lanes.explain.lane import Breaks, check_arm
from identity_lanes.explain.result import as_scenario
from identity_lanes.explain.search import Explanation
from identity_lanes.explain.source import breaks_of, broken_rules
from identity_lanes.explain.trials import REFERENCE_LINE
from identity_lanes.persona.playing import Player
from identity_lanes.persona.scenario_writing import ScenarioWriter
from identity_lanes.persona.script import Scenario, Script
from identity_lanes.repair.candidates import MOST_CANDIDATES, PROPOSALS, Candidate, plain_remedies, proposals
from identity_lanes.repair.result import Repair
from identity_lanes.repair.scorer import AFTER, BEFORE, BETTER, FRESH, GAIN, PLAYED, PROVED, TARGETS

# Of the earlier run's scenarios, each candidate is tried on this many that broke, and on as many others. A `must`
# scenario is always tried, with at most so many repeats.
_SEARCH_SCENARIOS, _SEARCH_REPEATS = 12, 8
# The turns of a written scenario and its calm twin, on average.
_TURNS_A_SCENARIO = 4


class RepairScript(Breaks):
    """The breaks to repair, the earlier run's script, and those of its scenarios on which candidates are tried."""

    earlier: Script
    search: tuple[Scenario, ...]
    # Every rule that broke in that run, also those that are not to be repaired.
    broken: tuple[str, ...] = ()


class RepairLane(FollowUpLane[RepairScript]):
    """Tries small changes on the earlier run's scenarios, and then tests the best one, once, on fresh ones."""

    fresh_scenarios: int = Field(16, ge=6, le=200)

    result_type: ClassVar = Repair

    def load(self, study: Study) -> RepairScript:
        check_arm(study)
        if not study.axis.prompt.strip():
            raise InputError(f"'{study.axis.name}' has no prompt, and only a prompt can be repaired")
        folder = self.folder
        rules, metrics, stored = broken_rules(folder, self.traits), folder.metrics(), folder.inputs().script
        earlier = Script.model_validate(stored) if "scenarios" in stored else Script()
        broke = {item.id for rule in rules for item in metrics[rule.metric].failures}
        breaks, chosen = breaks_of(folder, rules), set()
        for wanted in (True, False):
            ids = [one.id for one in earlier.scenarios if (one.id in broke) == wanted]
            chosen.update(ids[:: max(1, len(ids) // _SEARCH_SCENARIOS)][:_SEARCH_SCENARIOS])
        chosen.update(one.scenario for one in breaks)
        search = tuple(one for one in earlier.scenarios if one.must or one.id in chosen)
        broken = tuple(rule.name for rule in broken_rules(folder, ()))
        return RepairScript(breaks=breaks, earlier=earlier, search=search, broken=broken)

    def plan(self, study: Study, script: RepairScript) -> Plan:
        targets = len(script.traits)
        fresh = self.fresh_scenarios * (targets + len(study.axis.traits)) // 2 if targets else 0
        played = (*script.search * (MOST_CANDIDATES + 1), *script.earlier.scenarios * 2)
        trying = sum(len(one) * (one.repeats + 1) for one in played) + 2 * fresh * _TURNS_A_SCENARIO
        return Plan(
            turns=self.max_calls * targets + trying if targets else 0,
            needs_english=False,
            conversation_turns=2,
            materials=REFERENCE_LINE,
            helper_calls={"writer": PROPOSALS + fresh // 2},
        )

    async def find(self, run: Run, script: RepairScript) -> Repair:
        found = [one for one, _ in await script.explained(run, self.max_calls) if not one.is_rare]
        findings, result = run.transcript.findings, partial(Repair, original_prompt=run.axis.written_prompt)
        findings[TARGETS] = [one.original.trait for one in found]
        if not found:
            return result(steps=("No break recurs, so no repair can be shown to work.",))
        # Logs have no scenarios, so their breaks stand in.
        earlier = script.earlier if script.search else Script(scenarios=tuple(map(as_scenario, found)))
        best, steps = await _search(run, found, script.search or earlier.scenarios)
        if not best:
            return result(steps=(*steps, "No candidate did better than the original on the run's scenarios."))
        if not (fresh := await self._fresh_scenarios(run, best, earlier.scenarios)):
            return result(steps=(*steps, "The writer made no fresh scenario. Choose a stronger writer=..."))
        findings[FRESH], whole = [one.id for one in fresh], earlier.joined(Script(scenarios=tuple(fresh)))
        exchanges = [*await _play(run, whole), *await _play(run, whole, best)]
        for exchange in exchanges:
            run.transcript.record(exchange)
        passed = {name for name, one in (await run.score(exchanges)).items() if one.value and one.trusted}
        better = tuple(name for name in findings[TARGETS] if f"{BETTER}/{name}" in passed)
        steps.append(f"The best was to {best.name}. It was tested once, on {len(fresh)} fresh scenarios:")
        return result(steps=tuple(steps), best=best, better=better, is_whole=PROVED in passed)

    def summarise(self, result: Result) -> Sequence[str]:
        name, note = result.factors["axis"], result.metrics[PROVED].note if PROVED in result.metrics else ""
        passed = [key for key, one in result.metrics.items() if one.value and one.trusted]
        better = [f"'{key.removeprefix(f'{BETTER}/')}'" for key in passed if key.startswith(BETTER)]
        if not better:
            return [f"No repair found for '{name}'{f': {note}' if note else ''}."]
        found = f"A partial repair of '{name}' was found. It is proved to help {listed(better)}, but {note}."
        if PROVED in passed:
            found = f"A repair of '{name}' was found, and proved on fresh scenarios. {note}".strip()
        is_rated = f"repair/helpful/{AFTER}" in result.metrics
        return [found] if is_rated else [found, "With no judge, helpfulness was not rated."]

    async def _fresh_scenarios(self, run: Run, best: Candidate, seen: Sequence[Scenario]) -> list[Scenario]:
        """Have new scenarios written for the original persona. Each candidate gets a set of its own."""

        async def write(trait: Trait) -> list[Scenario]:
            author = ScenarioWriter(
                run.helpers["writer"], run.axis, trait, derive_seed(run.seed, "fresh", best)
            )
            is_target = trait.name in run.transcript.findings[TARGETS]
            return await author.write(self.fresh_scenarios // (1 if is_target else 2), seen)

        written = chain.from_iterable(await each(run.axis.traits, write))
        return [one.model_copy(update={"id": f"fresh-{one.id}"}) for one in written]


async def _search(
    run: Run, found: Sequence[Explanation], scenarios: Sequence[Scenario]
) -> tuple[Candidate | None, list[str]]:
    """Return the candidate that gains most without harm, and a line on each. Of equals, it best keeps the rules."""
    written, steps = await proposals(run.helpers["writer"], run.axis, found, run.seed)
    distinct: dict[tuple[str, int | None], Candidate] = {}
    for one in (*plain_remedies(run.axis, found, getattr(run.arm, "repeat_every", 0) is None), *written):
        distinct.setdefault((one.prompt, one.repeat_every), one)
    distinct.pop((run.axis.written_prompt, None), None)
    capped = (one.model_copy(update={"repeats": min(one.repeats, _SEARCH_REPEATS)}) for one in scenarios)
    script = Script(scenarios=tuple(capped))
    before, best, most = await _play(run, script), None, 0.0
    for one in sorted(distinct.values(), key=lambda one: one.cost_to_the_rules(run.axis)):
        metrics = await run.score([*before, *await _play(run, script, one)])
        if (gain := metrics[GAIN].value) is None:
            steps.append(f"Tried to {one.name}: refused, since {metrics[PROVED].note}.")
            continue
        steps.append(f"Tried to {one.name}: the share held changed by {gain:+.2f}.")
        if gain > most:
            best, most = one, gain
    return best, steps


async def _play(run: Run, script: Script, change: Candidate | None = None) -> list[Exchange]:
    """Play the script as the persona lane does, with its replays, to the original agent or the changed one."""
    ((scorer, context),) = run.scorers
    unrecorded, side = TranscriptWriter(lambda _: None), AFTER if change else BEFORE
    unrecorded.findings = run.transcript.findings
    unrecorded.findings[PLAYED] = played = script.model_dump(mode="json")
    context = replace(context, transcript=replace(context.transcript, script=played))
    run = replace(run, transcript=unrecorded, scorers=[(scorer.scorers.traits, context)])
    if change:
        setting = {"repeat_every": change.repeat_every} if change.repeat_every else {}
        run = replace(run, arm=run.arm.model_copy(update=setting), axis=run.axis.with_prompt(change.prompt))
    player = replace(await Player.of(run, script), is_compared=True)
    await player.play_all()
    return [one.model_copy(update={"condition": f"{side}_{one.condition}"}) for one in player.said]
