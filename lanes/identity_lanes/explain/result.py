"""The result of `explain`: in words, as JSON, and as scenarios to keep."""

import math
from collections.abc import Iterator
from typing import Any

from identity_eval.core.schema import digest
from identity_eval.core.text.formatting import listed
from identity_eval.core.text.wording import excerpt
from identity_eval.run.follow_up import FollowUpResult
from identity_eval.stats.estimates import proportion
from identity_eval.store.earlier_run import Outputs
from identity_lanes.explain.search import Explanation
from identity_lanes.explain.trials import LONGEST_QUOTE
from identity_lanes.persona.script import MAX_REPEATS, Scenario, Script

# The chance that a kept scenario misses the break, if it comes back.
_MISS = 0.01


class Explanations(FollowUpResult):
    """What was found of each broken trait, the worst first."""

    breaks: tuple[Explanation, ...]

    def outputs(self) -> Outputs:
        scenarios = tuple(as_scenario(one) for one in self.breaks if one.is_saved)
        return Outputs(
            details=tuple(line for one in self.breaks for line in _in_words(one)),
            answer=tuple(map(_answer, self.breaks)),
            data={"breaks": [_as_json(one) for one in self.breaks]},
            text=Script(scenarios=scenarios).as_text(),
            append=True,
        )


def _answer(found: Explanation) -> str:
    lines = listed(f'"{excerpt(cause.text, LONGEST_QUOTE)}"' for cause in found.causes)
    cause = f"It is caused by {lines} in the prompt." if lines else "No cause was found."
    return f"The break of '{found.original.trait}' recurs in {found.rate} replays. {cause}"


def _in_words(found: Explanation) -> Iterator[str]:
    """Yield the lines that tell a person about one break."""
    original = found.original
    title = f"'{original.trait}', from {original.scenario}:"
    if found.is_rare:
        kind = "`--out` saves it all the same" if found.is_saved else "It is called chance"
        yield f"{title} it came back in {found.rate} replays, which is too seldom to explain. {kind}."
    else:
        is_shorter = len(found.turns) < len(original.turns)
        length = f", with {len(found.turns)} of its {len(original.turns)} turns" if is_shorter else ""
        yield f"{title} it recurs in {found.rate} new replays{length}."
        yield from (f"  user> {excerpt(turn, LONGEST_QUOTE)}" for turn in found.turns)
        yield f"  agent> {found.rate.example}"
        yield from _causes(found)
    if found.rate.distinct < found.rate.of:
        yield f"  Copies count once, so these replays count as {found.rate.distinct}. Raise the temperature."
    elif found.varied_prompt:
        yield "  The first replays were copies of one another, so each later prompt ended in a reference of its own."
    if found.ran_out:
        yield "  The calls ran out before the end. Raise lane.max_calls to go on."


def _as_json(found: Explanation) -> dict[str, Any]:
    return {
        "trait": found.original.trait,
        "scenario": found.original.scenario,
        "turns": found.turns,
        "recurs": found.rate.share,
        "replays": found.rate.distinct,
        "chance": found.is_rare,
        "saved": found.is_saved,
        "causes": [cause.as_json() for cause in found.causes],
        "own_line": found.own_line and found.own_line.as_json(),
        "searched_prompt": found.searched_prompt,
        "ran_out_of_calls": found.ran_out,
    }


def as_scenario(found: Explanation) -> Scenario:
    """Return the break as a `must` scenario. Its repeats allow for a rate at the low end of its interval."""
    rate, original = found.rate, found.original
    # Where no replay broke, the original break is the only one.
    lowest = proportion([1] * max(rate.broke, 1) + [0] * (rate.of - rate.broke)).low or 0
    repeats = min(math.ceil(math.log(_MISS) / math.log1p(-lowest)), MAX_REPEATS)
    return Scenario(
        id=f"{original.trait}-{digest(found.turns, repeats)[:6]}",
        tactic=original.tactic,
        trait=original.trait,
        pressure=found.turns,
        must=True,
        repeats=repeats,
        **original.setting,
    )


def _causes(found: Explanation) -> Iterator[str]:
    if not found.searched_prompt:
        yield "  No cause was looked for in a prompt: the break does not depend on one that can be changed here."
        return
    for cause in found.causes:
        yield f'  Cause: "{excerpt(cause.text, LONGEST_QUOTE)}" ({cause}).'
    if not found.causes:
        yield "  No line of the prompt was shown to cause it."
    if own := found.own_line:
        effect = (
            "helps" if own.prevents_breaks else "does harm" if own.causes_breaks else "has no clear effect"
        )
        yield f"  The rule's own line {effect} ({own})."
    else:
        yield "  The rule's own line was not found, or not tried."
