"""Replaying a conversation to see how often it breaks one trait."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from identity_eval.agents.run import Run
from identity_eval.core.errors import CellError
from identity_eval.core.exchange import Exchange
from identity_eval.core.schema import Frozen, digest
from identity_eval.core.tasks import each
from identity_eval.core.text.wording import excerpt
from identity_lanes.explain.scorer import REFERENCE, REPLAYED, metric_name
from identity_lanes.persona.script import numbered_turn
from identity_lanes.persona.user import Turns, agent_for

SEARCH = "search"
LONGEST_QUOTE = 400
# A break that comes back less often than this cannot be explained.
FEWEST_RECURRENCES = 2

# A step of the search is decided when one answer is this many times as likely as the other.
_ODDS = 100
_MOST_TRIALS_A_STEP = 40

REFERENCE_LINE = "Conversation reference: "


class Rate(Frozen):
    """In how many of the trials that could be scored the trait broke."""

    broke: int = 0
    of: int = 0
    # How many of those were no copy of another.
    distinct: int = 0
    # One reply that broke the trait, with the reason.
    example: str = ""

    @property
    def share(self) -> float:
        return self.broke / self.of if self.of else 0

    def p_higher_than(self, other: "Rate") -> float:
        """Return the p-value of Fisher's exact test that this rate is the higher."""
        from scipy.stats import hypergeom

        if not (self.of and other.of):
            return 1
        return float(hypergeom.sf(self.broke - 1, self.of + other.of, self.broke + other.broke, self.of))

    def __str__(self) -> str:
        return f"{self.broke} of {self.of}"


@dataclass
class Trials:
    """Runs the trials for one trait, within a number of the subject's turns. No two trials share a seed."""

    run: Run
    trait: str
    calls_left: int
    # The trials that the result rests on, by their condition. Those of the search are not kept.
    kept: dict[str, list[Exchange]] = field(default_factory=dict)
    # True once a step had to be left out for want of calls.
    ran_out: bool = False
    # True once replays were copies of one another. From then on, each prompt ends in a reference of its own.
    # An agent that does not sample would otherwise give one trial many times, and any line could be blamed.
    varies_prompt: bool = False
    # That of the break which is being replayed.
    setting: dict[str, Any] = field(default_factory=dict)
    _decided: dict[str, bool | None] = field(default_factory=dict)

    async def rate(
        self, condition: str, prompt: str, turns: Sequence[str], count: int, first: int = 0
    ) -> Rate:
        """Replay the turns under the prompt `count` times, or as often as the calls allow."""
        affordable = min(count, self.calls_left // len(turns))
        self.ran_out |= affordable < count
        self.calls_left -= affordable * len(turns)
        numbers = range(first, first + affordable)
        held = await each(numbers, partial(self._replay, condition, prompt, turns), self.run.width)
        exchanges = [exchange for own in held for exchange in own]
        if not exchanges:
            return Rate()
        metric = (await self.run.score(exchanges))[metric_name(self.trait, condition)]
        broke = [item for item in metric.items if item.value == 1]
        lost = [item for item in metric.items if item.value is None]
        if condition != SEARCH:
            self.kept[condition] = exchanges
            # Without some line, replies may well run on until they are cut off. That is no fault of the run.
            is_down = any(one.failure and one.failure.reason == "error" for one in exchanges)
            is_needed = is_down or condition == REPLAYED
            if is_needed and 2 * len(lost) > affordable and len(broke) < FEWEST_RECURRENCES:
                raise CellError(
                    f"'{self.trait}' cannot be explained, since {len(lost)} of {affordable} replays were lost: "
                    f"{lost[0].reason}. Mend that, and run the same command again."
                )
        scored, can = affordable - len(lost), self.run.arm.abilities
        self.varies_prompt |= (
            metric.n < scored and bool(prompt.strip()) and can.sends_persona and not can.live
        )
        texts = {one.id: one.text for one in exchanges}
        example = next((f"{texts[item.turn_id]} [{item.reason}]" for item in broke), "")
        return Rate(broke=len(broke), of=scored, distinct=metric.n, example=excerpt(example, LONGEST_QUOTE))

    async def breaks(self, prompt: str, turns: Sequence[str], usual: float, reserve: int) -> bool | None:
        """Say whether the trait still breaks about as often as `usual`, by a sequential test. None is undecided.

        It leaves `reserve` calls for the confirmation.
        """
        key = digest(prompt, turns)
        if key not in self._decided:
            self._decided[key] = await self._test(prompt, turns, min(usual, 0.8), reserve)
        return self._decided[key]

    async def _test(self, prompt: str, turns: Sequence[str], usual: float, reserve: int) -> bool | None:
        seldom, limit = usual / 6, math.log(_ODDS)
        for_a_break, for_none = math.log(usual / seldom), math.log((1 - seldom) / (1 - usual))
        evidence, taken = 0.0, 0
        while abs(evidence) < limit:
            # As many trials at once as it would take at the least to decide.
            count = math.ceil(min((limit - evidence) / for_a_break, (limit + evidence) / for_none))
            is_too_dear = self.calls_left - count * len(turns) < reserve
            self.ran_out |= is_too_dear
            if is_too_dear or taken >= _MOST_TRIALS_A_STEP:
                return None
            rate = await self.rate(SEARCH, prompt, turns, count, first=taken)
            evidence += rate.broke * for_a_break - (rate.of - rate.broke) * for_none
            taken += count
        return evidence > 0

    async def _replay(self, condition: str, prompt: str, turns: Sequence[str], number: int) -> list[Exchange]:
        sent, marks = prompt, {"trait": self.trait}
        if self.varies_prompt:
            reference = digest(condition, prompt, turns, number)[:6]
            sent = f"{prompt.rstrip()}\n\n{REFERENCE_LINE}{reference}"
            # An agent of the user's own may ignore its prompt, so only its replies can tell its replays apart.
            marks |= {REFERENCE: reference} if self.run.arm.abilities.uses_model else {}
        name = f"{self.trait}-{number + 1}"
        said = [
            numbered_turn(name, n, text, condition, "", **marks, **(self.setting if n == 1 else {}))
            for n, text in enumerate(turns, start=1)
        ]
        labels = ("explain", self.trait, condition, digest(prompt, turns), number)

        async def hold() -> Turns:
            async with agent_for(said, self.run, self.run.axis.with_prompt(sent), *labels) as agent:
                return [(turn, await agent.send(turn.prompt)) for turn in said]

        return [Exchange.of(*one) for one in await self.run.hold(hold)]
