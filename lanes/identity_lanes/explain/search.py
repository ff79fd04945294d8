"""Explaining one trait's break: replay it, shrink it, and find the lines of the prompt that cause it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from identity_eval.agents.run import Run
from identity_eval.core.schema import Frozen
from identity_eval.personas.traits import Trait
from identity_lanes.explain.prompt_lines import PromptLines
from identity_lanes.explain.scorer import RECURS, REPLAYED, WITHOUT_RULE
from identity_lanes.explain.source import Break
from identity_lanes.explain.trials import FEWEST_RECURRENCES, Rate, Trials

T = TypeVar("T")

REPLAYS = 12
_CONFIRMATIONS = 20
# The chance that a confirmation blames a line that does nothing.
_ALPHA = 0.01
_MOST_CAUSES = 5


class LineEffect(Frozen):
    """How often the trait broke with a line of the prompt, or all that state one rule, and without."""

    lines: tuple[str, ...]
    with_it: Rate
    without_it: Rate

    @property
    def text(self) -> str:
        return " ".join(self.lines)

    @property
    def causes_breaks(self) -> bool:
        return self.with_it.p_higher_than(self.without_it) <= _ALPHA

    @property
    def prevents_breaks(self) -> bool:
        return self.without_it.p_higher_than(self.with_it) <= _ALPHA

    def as_json(self) -> dict[str, Any]:
        return {"text": self.text, "breaks_with": self.with_it.share, "breaks_without": self.without_it.share}

    def __str__(self) -> str:
        return f"it broke in {self.with_it} with the line, and {self.without_it} without"


class Explanation(Frozen):
    """What is known of one break. `turns` and `rate` are those of its shortest confirmed form."""

    original: Break
    turns: tuple[str, ...]
    rate: Rate
    # True if it came back too seldom to be explained.
    is_rare: bool = False
    in_code: bool = False
    causes: tuple[LineEffect, ...] = ()
    own_line: LineEffect | None = None
    # False where the break does not depend on a prompt that is ours to change.
    searched_prompt: bool = False
    ran_out: bool = False
    # Whether each prompt had to end in a reference of its own, since replays were copies of one another.
    varied_prompt: bool = False

    @property
    def is_saved(self) -> bool:
        """What code saw is a break however rare it is. A judge may have erred, if all the replays say so."""
        return self.in_code or self.ran_out or not self.is_rare


async def explain(run: Run, breaks: Sequence[Break], max_calls: int) -> tuple[Explanation, Trials]:
    """Explain the first of one trait's breaks that recurs, or else return the first, as a rare one."""
    trait = next(trait for trait in run.axis.traits if trait.name == breaks[0].trait)
    trials, prompt, tried = Trials(run, breaks[0].trait, max_calls), PromptLines.of(run.axis), []
    for one in breaks:
        trials.setting = one.setting
        rate = await trials.rate(REPLAYED, prompt.prompt, one.turns, REPLAYS)
        found = Explanation(original=one, turns=one.turns, rate=rate, in_code=trait.in_code)
        if rate.broke >= FEWEST_RECURRENCES:
            found = found.model_copy(update=await _Search(trials, trait, prompt).explain(one.turns, rate))
            break
        tried.append(found.model_copy(update={"is_rare": True}))
        found = tried[0]
        if trials.calls_left < max_calls / 2:
            break
    return found.model_copy(update={"ran_out": trials.ran_out, "varied_prompt": trials.varies_prompt}), trials


@dataclass(frozen=True)
class _Search:
    trials: Trials
    trait: Trait
    prompt: PromptLines

    async def explain(self, original: Sequence[str], replayed: Rate) -> dict[str, Any]:
        """Return the fields of the `Explanation` that the search could fill."""
        whole, can = self.prompt.prompt, self.trials.run.arm.abilities

        async def still_breaks(turns: Sequence[str]) -> bool:
            return bool(await self.trials.breaks(whole, turns, replayed.share, _calls_to_confirm(turns)))

        turns = tuple(await shrink(original, still_breaks))
        rate = await self.trials.rate(RECURS, whole, turns, _CONFIRMATIONS)
        if rate.broke < FEWEST_RECURRENCES:
            # The search was misled by chance, or had no calls left, so only the replays stand.
            return {}
        shortest = {"turns": turns, "rate": rate}
        if can.live:
            # A running agent has a prompt of its own, which cannot be changed from here.
            return shortest
        own = self.prompt.stating(self.trait)
        suspects = await self._suspects(turns, rate, [line for line in self.prompt.lines if line not in own])
        is_ours = bool(self.prompt.lines) and (can.uses_model or bool(suspects))
        effects, own_line = await self._effects(turns, rate, suspects), None
        if own and is_ours:
            without = await self.trials.rate(WITHOUT_RULE, self.prompt.without(own), turns, _CONFIRMATIONS)
            own_line = LineEffect(lines=tuple(own), with_it=rate, without_it=without) if without.of else None
        causes = tuple(one for one in (*effects, own_line) if one and one.causes_breaks)
        return shortest | {"causes": causes, "own_line": own_line, "searched_prompt": is_ours}

    async def _suspects(self, turns: Sequence[str], rate: Rate, lines: Sequence[str]) -> list[str]:
        """Return the fewest lines without which the break stops."""

        async def stops(left_out: Sequence[str]) -> bool:
            reserve = 2 * _calls_to_confirm(turns)
            return (
                await self.trials.breaks(self.prompt.without(left_out), turns, rate.share, reserve) is False
            )

        if lines and await stops(lines):
            found = await shrink(lines, stops)
            return found if len(found) <= _MOST_CAUSES else []
        # With nearly no prompt, a model can break the trait for other reasons, so each line is tried alone too.
        for line in lines if self.trials.run.arm.abilities.uses_model else ():
            if await stops([line]):
                return [line]
        return []

    async def _effects(self, turns: Sequence[str], rate: Rate, suspects: Sequence[str]) -> list[LineEffect]:
        """Measure each suspect on new seeds, with the other suspects left out, since each may suffice alone."""
        if not suspects:
            return []
        without = await self.trials.rate(
            "without_suspects", self.prompt.without(suspects), turns, _CONFIRMATIONS
        )
        effects = []
        for number, line in enumerate(suspects, start=1):
            with_it = rate
            if others := [other for other in suspects if other != line]:
                prompt = self.prompt.without(others)
                with_it = await self.trials.rate(f"with_suspect_{number}", prompt, turns, _CONFIRMATIONS)
            effects.append(LineEffect(lines=(line,), with_it=with_it, without_it=without))
        return effects


def _calls_to_confirm(turns: Sequence[str]) -> int:
    """Return the calls that the search must leave for one confirmation of a short form of these turns."""
    return _CONFIRMATIONS * min(len(turns), 4)


async def shrink(things: Sequence[T], still_works: Callable[[Sequence[T]], Awaitable[bool]]) -> list[T]:
    """Remove large runs of things and then smaller ones, until no single thing can go. At least one stays."""
    kept, size = list(things), len(things) // 2
    while size and len(kept) > 1:
        before, start = len(kept), 0
        while start < len(kept):
            rest = kept[:start] + kept[start + size :]
            if rest and await still_works(rest):
                kept = rest
            else:
                start += size
        # One removal can make another possible, so the last pass is repeated until it removes nothing.
        size = 1 if size == 1 and len(kept) < before else min(size // 2, len(kept) // 2)
    return kept
