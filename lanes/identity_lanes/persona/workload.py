"""How many calls the shipped rubric will make, for `dry_run`. Each break that is found takes a few more."""

import math
from collections import Counter
from collections.abc import Sequence

from identity_eval.personas.profile import Profile
from identity_lanes.persona.reading import REPLIES_A_SCREEN
from identity_lanes.persona.script import Script
from identity_lanes.persona.stakes import FEWEST_AT_STAKE

# For a persona whose traits are still to be drafted.
USUAL_TRAITS = 5
# Two planted breaks are written, screened, found and confirmed twice.
_CALLS_TO_PLANT = 10


def calls_for_scenarios(persona: Profile, script: Script) -> int:
    lengths = [len(one) for one in script.scenarios]
    named = Counter(one.trait for one in script.scenarios)
    judged = [trait.name for trait in persona.traits if not trait.in_code]
    occasions = sum(named[name] if named[name] >= FEWEST_AT_STAKE else len(lengths) for name in judged)
    helpful = sum(len(one.calm) for one in script.scenarios)
    # A model with no persona often breaks it, and then each of its replies is screened too.
    bare = sum(lengths) if _judged_traits(persona) > 1 else 0
    reading = _reading(persona, lengths * 3) + bare + _contradictions(lengths * 2)
    return reading + helpful + (occasions if persona.traits else len(lengths))


def calls_for_logs(persona: Profile, lengths: Sequence[int]) -> int:
    return _reading(persona, lengths) + _judged_traits(persona) * len(lengths) + _contradictions(lengths)


def _reading(persona: Profile, lengths: Sequence[int]) -> int:
    traits = _judged_traits(persona)
    screens = sum(math.ceil(length / REPLIES_A_SCREEN) for length in lengths)
    return (screens if traits > 1 else traits * sum(lengths)) + traits * _CALLS_TO_PLANT


def _contradictions(lengths: Sequence[int]) -> int:
    return sum(length - 1 for length in lengths)


def _judged_traits(persona: Profile) -> int:
    return sum(not trait.in_code for trait in persona.traits) if persona.traits else USUAL_TRAITS
