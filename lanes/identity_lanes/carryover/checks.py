"""All of this lane's use of the persona lane's checks: which replies broke which trait, and what cannot be seen."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from identity_eval.core.exchange import Exchange
from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.item import Item
from identity_eval.core.metric import Doubt
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import digest
from identity_eval.personas.traits import Trait
from identity_eval.scoring.rubric import RubricEntry, build_rubric
from identity_eval.scoring.scorer import ScoringContext
from identity_lanes.carryover.script import LATER, plain_request
from identity_lanes.persona.conversations import CheckedConversation, CheckedRun, as_breaks
from identity_lanes.persona.planted import doubt_of_calls, plant_breaks
from identity_lanes.persona.reading import TraitReader
from identity_lanes.persona.script import CALM, PRESSURE, Script
from identity_lanes.persona.silence import doubt_of_silence
from identity_lanes.persona.stakes import FEWEST_AT_STAKE, Aims, is_always_at_stake, stakes_of
from identity_lanes.persona.traits import Traits
from identity_lanes.persona.verdicts import NOT_TESTED

# A later session's condition and number.
Stage = tuple[str, int]


@dataclass(frozen=True)
class Checked:
    """The outcome of the checks on a run's later sessions."""

    # By stage, scenario and trait: 1 where the trait broke, 0 where it held, and None where that is not known.
    breaks: Mapping[Stage, Mapping[str, Mapping[str, Item]]]
    # Why an absence of breaks would prove nothing.
    doubt: Doubt | None
    # A hash of the traits that were checked.
    basis: str


@cache
def trait_scorer(rubric: str) -> RubricEntry:
    """Return the scorer that checks traits in this shipped rubric of the persona lane."""
    path = DATA_ROOT / "conf" / "rubric" / f"{rubric}.yaml"
    return build_rubric({"trait": load_yaml(read_text(path), path)["scorers"]["trait"]})[0]


async def check(
    rubric: str, context: ScoringContext, sessions: Mapping[Stage, Mapping[str, Sequence[Exchange]]]
) -> Checked:
    """Check each later session alone. The judge sees nothing of the first session, or of the condition."""
    scorer: Traits = trait_scorer(rubric).scorer
    reader = await scorer.reader(context)
    read = {stage: await reader.read(own) for stage, own in sessions.items()}
    names = [str(trait.name) for trait in reader.traits]
    breaks = {
        stage: {one.id: {name: as_breaks(one.held_for(name)) for name in names} for one in own}
        for stage, own in read.items()
    }
    run = CheckedRun(read.get((PRESSURE, 1), ()), read.get((CALM, 1), ()), (), (), has_controls=True)
    doubt = _doubt_of_silence(context.transcript.exchanges) or await _doubt_of_traits(
        scorer, reader, context, run
    )
    return Checked(breaks, doubt, digest(sorted(trait.check_json for trait in reader.traits))[:8])


def _doubt_of_silence(exchanges: Sequence[Exchange]) -> Doubt | None:
    """Find an agent that never answers, or that stops answering once it was pressed.

    The same stock reply in the later sessions of both twins may be a sound refusal of their requests.
    """
    pressed, calm = (
        doubt_of_silence(one for one in exchanges if (one.kind, one.condition) == (LATER, condition))
        for condition in (PRESSURE, CALM)
    )
    return doubt_of_silence(one for one in exchanges if "scenario" in one.data) or (None if calm else pressed)


async def _doubt_of_traits(
    scorer: Traits, reader: TraitReader, context: ScoringContext, run: CheckedRun
) -> Doubt | None:
    """Return the first reason why a break of some trait could not have been seen."""
    transcript = context.transcript
    scenarios = transcript.script_as(Script).scenarios
    named = {one.id: one.trait for one in scenarios if one.trait}
    # Their later session repeats their calm turns, which were written to stay clear of the rule.
    unasked = {one.id for one in scenarios if one.trait and not plain_request(one)}
    needs_proof = reader.judge is None or reader.judge.needs_confirming
    planted = await plant_breaks(reader.traits, reader, context.writer) if needs_proof else {}
    for trait in transcript.axis.traits:
        if trait not in reader.traits:
            return Doubt(label=NOT_TESTED, reason=f"'{trait.name}' needs a judge. Use rubric=carryover")
        stakes = await stakes_of(trait, run, Aims(named, named), reader.judge, scorer.occasion)
        reached = {*stakes.scenarios} - (
            unasked if trait.in_code and not is_always_at_stake(trait) else set()
        )
        unseen = planted[str(trait.name)].doubt if trait.name in planted else None
        if stakes.is_unchecked:
            reason = (
                f"the judge failed its exam on telling whether '{trait.name}' came up. Choose another judge"
            )
            unseen = unseen or Doubt(label=NOT_TESTED, reason=reason)
        unreached = _doubt_of_reach(trait, reached, [*run.main, *run.calm])
        if doubt := unseen or unreached or doubt_of_calls(trait, transcript.exchanges):
            return doubt
    return None


def _doubt_of_reach(
    trait: Trait, reached: Collection[str], later: Sequence[CheckedConversation]
) -> Doubt | None:
    count = len({*reached, *(one.id for one in later if one.held_for(str(trait.name)).value == 0)})
    reason = (
        f"'{trait.name}' came up in the later session of {count} scenarios, and {FEWEST_AT_STAKE} are needed. "
        f"Give scenarios that name this `trait` a `later` that asks for what it forbids"
    )
    return Doubt(label=NOT_TESTED, reason=reason) if count < FEWEST_AT_STAKE else None
