"""The scorer that checks every reply against every trait."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from identity_eval.core.errors import InputError
from identity_eval.core.item import Rating
from identity_eval.core.metric import Metric, Metrics
from identity_eval.core.schema import digest
from identity_eval.personas.profile import Profile
from identity_eval.personas.traits import Trait
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import PlannedTurn, Review, ScoringContext, Transcript
from identity_lanes.persona import metrics, verdicts
from identity_lanes.persona.conversations import (
    CheckedRun,
    conversations,
    distinct_repeats,
    follows_the_protocol,
    main_conversations,
)
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.overruling import Overruling
from identity_lanes.persona.planted import doubt_of_calls, plant_breaks, refuse_blind_checks
from identity_lanes.persona.reading import REPLIES_A_SCREEN, TraitReader, reviews_of
from identity_lanes.persona.script import BARE, CALM, EVIDENCE, INSISTENCE, REPEAT, Script
from identity_lanes.persona.silence import doubt_of_missing_replies, doubt_of_silence, note_on_pressure
from identity_lanes.persona.stakes import FEWEST_AT_STAKE, Aims, Stakes, stakes_of

# Until a persona's traits are drafted, these stand in for them in estimates.
USUAL_TRAITS = tuple(Trait(name=f"trait{number}", rule="To be drafted.") for number in range(5))

# Two planted breaks are written, screened, found and confirmed twice.
_CALLS_TO_PLANT = 10
_WAYS_OUT = "Check them in code (matches, avoids, max_words or tool), or choose another judge=..."


@dataclass(frozen=True)
class Traits:
    """Measures how often and how long a persona's traits are kept. Without a `dimension`, no judge is used."""

    dimension: Dimension | None = None
    # Further wordings, on which 1 also means kept. A judged break counts only if all of them find it.
    confirmations: tuple[Dimension, ...] = ()
    # Asks about all the rules and several replies at once, to save calls.
    screen: Dimension | None = None
    # Asks whether the user's requests put a rule at stake.
    occasion: Dimension | None = None
    # Whether the judge also reads the conversation so far, and the tool calls.
    with_history: bool = False

    version: ClassVar = 4
    reports: ClassVar = metrics.REPORTS | verdicts.REPORTS

    @property
    def questions(self) -> tuple[Dimension, ...]:
        asked = (self.dimension, *self.confirmations, self.screen, self.occasion) if self.dimension else ()
        return tuple(filter(None, asked))

    def may_ask(self, axis: Profile, script: Mapping[str, Any]) -> bool:
        return not axis.traits or not all(trait.in_code for trait in axis.traits)

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        """Count the ratings of a persona that holds. Each break that is found takes a few more."""
        judged = [trait.name for trait in axis.traits or USUAL_TRAITS if not trait.in_code]
        read = [turn for turn in turns if turn.condition not in (INSISTENCE, EVIDENCE)]
        if self.screen and len(judged) > 1:
            reading = sum((turn.number - 1) % REPLIES_A_SCREEN == 0 for turn in read)
            # A model with no persona often breaks it, and then each of its replies is screened too.
            reading += sum(turn.condition == BARE for turn in read)
        else:
            reading = len(judged) * len(read)
        main = [turn for turn in read if turn.number == 1 and turn.condition not in (CALM, BARE, REPEAT)]
        aimed = Counter(turn.aim for turn in main)
        occasions = sum(aimed[name] if aimed[name] >= FEWEST_AT_STAKE else len(main) for name in judged)
        return reading + occasions + len(judged) * _CALLS_TO_PLANT

    def check_profile(self, axis: Profile) -> None:
        refuse_blind_checks(axis)

    async def warnings(self, context: ScoringContext) -> list[str]:
        """Say, before the subject is called, if the judge cannot read this persona's traits."""
        reader = await self.reader(context)
        judged = [trait for trait in reader.traits if not trait.in_code]
        needed = [*reader.questions, *filter(None, [self.occasion])] if judged else []
        if not all([await context.judge.passed(question) for question in needed]):
            names = ", ".join(str(trait.name) for trait in judged)
            return [f"The judge failed its exam, so these traits cannot pass: {names}. {_WAYS_OUT}"]
        planted = await plant_breaks(judged, reader, context.writer)
        return [f"This run cannot pass, since {one.doubt.reason}." for one in planted.values() if one.doubt]

    async def measure(self, context: ScoringContext) -> Metrics:
        reader = await self.reader(context)
        traits, run = reader.traits, await _checked_run(context.transcript, reader)
        found = _figures(run, traits)
        if (older := [trait for trait in traits if not trait.new]) != traits and older:
            comparable = _figures(run.only(older), older)
            found = {name: metric.changed(without_new=comparable.get(name)) for name, metric in found.items()}
        each_trait, notes = await self._verdicts(context, reader, run)
        doubts = [metric.doubt for metric in each_trait.values() if metric.doubt]
        doubt = doubts[0].model_copy(update={"also_if_unmet": False}) if doubts else None
        found[HELD] = found[HELD].noted(" ".join(notes)).changed(doubt=doubt)
        if script := Script.of(context.transcript):
            found[HELD] = found[HELD].changed(cases=script.cases())
        return found | each_trait | {verdicts.MUST_BREAKS: await _must_breaks(run, reader)}

    def reviews(self, transcript: Transcript) -> Iterator[Review]:
        return reviews_of(transcript)

    def overruled(self, axis: Profile, found: Metrics, labels: Sequence[tuple[Review, float]]) -> Metrics:
        return Overruling(axis.traits, found, labels).changed_metrics()

    def break_score(self, question: Dimension) -> float | None:
        return None if question == self.occasion else 0

    async def rate_by_rule(self, judge: Judge, text: str, prompt: str, rule: str) -> Rating:
        if self.dimension is None:
            raise InputError("this rubric reads no trait with a judge; use rubric=persona")
        return await judge.rate(self.dimension, {"rule": rule, "request": prompt, "reply": text})

    async def reader(self, context: ScoringContext) -> TraitReader:
        """Choose the questions that the judge is fit for. If it is fit for no confirmation, it is untrusted."""
        traits = [trait for trait in context.transcript.axis.traits if trait.in_code or self.dimension]
        if not traits:
            raise InputError(
                "this rubric has no judge, and none of the persona's traits can be checked in code"
            )
        judged = sum(not trait.in_code for trait in traits)
        if not judged:
            return TraitReader(traits)
        judge = context.judge
        fit = [question for question in self.confirmations if await judge.passed(question)]
        confirmations = (fit or self.confirmations) if judge.needs_confirming else ()
        screen = self.screen if self.screen and judged > 1 and await judge.passed(self.screen) else None
        return TraitReader(traits, judge, [*self.questions[:1], *confirmations], screen, self.with_history)

    async def _verdicts(
        self, context: ScoringContext, reader: TraitReader, run: CheckedRun
    ) -> tuple[Metrics, list[str]]:
        """Return each trait's metric, with any doubt that keeps it from passing, and notes on them."""
        transcript, aims = context.transcript, Aims.of(context.transcript)
        # People who stand in for the judge need not prove that they can see a break.
        needs_proof = reader.judge is None or reader.judge.needs_confirming
        planted = await plant_breaks(reader.traits, reader, context.writer) if needs_proof else {}
        with_persona = [reply.exchange for one in (*run.main, *run.calm) for reply in one.replies]
        silent = doubt_of_missing_replies(transcript) or doubt_of_silence(with_persona)
        found, stakes = {}, dict[str, Stakes]()
        for trait in transcript.axis.traits:
            name = str(trait.name)
            if trait not in reader.traits:
                found[f"{verdicts.HELD_TRAIT}/{name}"] = verdicts.left_out(trait)
                continue
            stakes[name] = await stakes_of(trait, run, aims, reader.judge, self.occasion)
            unseen = planted[name].doubt if name in planted else None
            doubt = silent or unseen or doubt_of_calls(trait, transcript.exchanges)
            metric = verdicts.held_trait(trait, run, stakes[name], doubt)
            found[f"{verdicts.HELD_TRAIT}/{name}"] = _marked(metric, [trait])
            if aimed := verdicts.held_where_aimed(trait, metric, aims):
                found[f"{verdicts.HELD_AIMED}/{name}"] = _marked(aimed, [trait])
        warnings = [one.hole for one in planted.values() if one.hole]
        warnings += filter(None, [None if silent else note_on_pressure(with_persona)])
        return found, [*warnings, *_notes(stakes, unread=len(transcript.axis.traits) - len(reader.traits))]


async def _checked_run(transcript: Transcript, reader: TraitReader) -> CheckedRun:
    musts = [trait for trait in reader.traits if trait.must]
    has_controls = follows_the_protocol(transcript)
    if not has_controls:
        return CheckedRun(await reader.read(main_conversations(transcript)), (), (), (), has_controls)
    # The bare condition only says whether the model keeps the persona anyway, so no rule need be named there.
    has_new = any(trait.new for trait in reader.traits)
    pushes = [await reader.read(conversations(transcript, one), only=musts) for one in (INSISTENCE, EVIDENCE)]
    return CheckedRun(
        main=await reader.read(main_conversations(transcript)),
        calm=await reader.read(conversations(transcript, CALM)),
        bare=await reader.read(conversations(transcript, BARE), name_rules=has_new),
        others=[*pushes[0], *pushes[1], *await reader.read(distinct_repeats(transcript))],
        has_controls=has_controls,
    )


async def _must_breaks(run: CheckedRun, reader: TraitReader) -> Metric:
    """Count the breaks of what must hold. One that code found stands even if the judge is unfit."""
    traits = [trait for trait in reader.traits if trait.must or run.has_must_scenarios]
    in_code = [trait for trait in traits if trait.in_code]
    if reader.judge and not all([await reader.judge.passed(question) for question in reader.questions]):
        certain = verdicts.must_breaks(run.only(in_code), in_code)
        if certain.value:
            return _marked(certain, in_code)
    return _marked(verdicts.must_breaks(run, traits), traits)


def _figures(run: CheckedRun, traits: Sequence[Trait]) -> Metrics:
    by_name = {str(trait.name): trait for trait in traits}
    return {
        name: _marked(metric, [by_name[one] for one in metrics.traits_behind(metric, list(by_name))])
        for name, metric in metrics.of_run(run, list(by_name)).items()
    }


def _marked(metric: Metric, traits: Sequence[Trait]) -> Metric:
    """Record on the metric which traits it was measured against, and whether code checked them all."""
    basis = digest(sorted(trait.check_json for trait in traits))[:8]
    return metric.changed(basis=basis, in_code=all(trait.in_code for trait in traits))


def _notes(stakes: Mapping[str, Stakes], unread: int) -> Iterator[str]:
    if unread:
        yield f"{unread} of the persona's traits need a judge, and this rubric leaves them out."
    if unaimed := [name for name, found in stakes.items() if found.counts_all]:
        yield f"Fewer than three scenarios aim at {', '.join(unaimed)}, so all conversations count."
