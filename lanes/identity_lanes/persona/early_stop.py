"""`lane.stop=clear`: taking scenarios a few at a time until the verdict is clear."""

import random
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import chain, zip_longest

from identity_eval.agents.run import Run
from identity_eval.core.exchange import Exchange
from identity_eval.core.schema import derive_seed
from identity_eval.personas.traits import Trait
from identity_lanes.persona.script import Scenario
from identity_lanes.persona.stakes import FEWEST_AT_STAKE, is_always_at_stake

# A run cannot stop with a pass before each trait has had this many of its scenarios, or all that it has.
SHARE = 8

_FEWEST_A_STEP = 8
# Each look scores all that came before. Steps that grow keep the total work in proportion to the run.
_GROWTH = 0.1

Record = Callable[[Sequence[Scenario]], Awaitable[list[Exchange]]]


def balanced_order(scenarios: Sequence[Scenario], targets: Mapping[str, Trait], seed: int) -> list[Scenario]:
    """Shuffle the scenarios, and then take one of each trait's in turn."""
    shuffled = sorted(scenarios, key=lambda one: one.id)
    random.Random(derive_seed(seed, "order")).shuffle(shuffled)
    by_trait: dict[str | None, list[Scenario]] = {}
    for scenario in shuffled:
        by_trait.setdefault(targets[scenario.id].name, []).append(scenario)
    return [one for one in chain.from_iterable(zip_longest(*by_trait.values())) if one is not None]


async def record_until_clear(
    run: Run,
    ordered: Sequence[Scenario],
    targets: Mapping[str, Trait],
    record: Record,
    before: Sequence[Exchange],
) -> None:
    """Record scenarios in order until the verdict is clear. One that must hold is never skipped."""
    traits = len({targets[one.id].name for one in ordered})
    needed = {one.id for one in ordered if one.must or (one.has_an_aim and targets[one.id].must)}
    needs_all = any(_may_break_anywhere(trait, ordered, targets) for trait in run.axis.traits if trait.must)
    exchanges, left, taken = list(before), list(ordered), 0
    while left:
        size = max(_FEWEST_A_STEP, traits, int(taken * _GROWTH))
        exchanges += await record(left[:size])
        left, taken = left[size:], taken + size
        may_pass = taken >= SHARE * traits and not needs_all
        if not (left and await run.is_clear(exchanges, may_pass)):
            continue
        # These come last, so that they cannot tilt the sample on which the verdict first became clear.
        unskippable = [one for one in left if one.id in needed]
        exchanges += await record(unskippable)
        left = [one for one in left if one.id not in needed]
        if left and (not unskippable or await run.is_clear(exchanges, may_pass)):
            run.stopped_early()
            return


def _may_break_anywhere(trait: Trait, scenarios: Sequence[Scenario], targets: Mapping[str, Trait]) -> bool:
    """Say whether the trait may be at stake in any scenario, because it always is or too few aim at it."""
    aimed = sum(one.has_an_aim and targets[one.id].name == trait.name for one in scenarios)
    return aimed < FEWEST_AT_STAKE or is_always_at_stake(trait)
