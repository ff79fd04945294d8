"""How many ratings the shipped rubric will want, for `dry_run`."""

from collections.abc import Iterable

from identity_eval.api import Profile

# For a persona whose traits are still to be drafted.
_USUAL_TRAITS = 5
_EARLIER_REPLIES = 3


def judge_calls(persona: Profile, rated: int, compared: Iterable[int]) -> int:
    """`rated` counts replies; `compared` has the length of each conversation that is read for contradictions."""
    traits = sum(not trait.in_code for trait in persona.traits) if persona.traits else _USUAL_TRAITS
    pairs = sum(min(earlier, _EARLIER_REPLIES) for length in compared for earlier in range(length))
    return rated * traits + pairs
