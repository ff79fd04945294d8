"""A scorer that is only data: one question, put to the judge about each reply of any lane."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item, Rating
from identity_eval.core.metric import About, Metric, Metrics, not_applicable
from identity_eval.core.schema import Text
from identity_eval.core.tasks import together
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import PlannedTurn, ScoringContext, turn_items
from identity_eval.stats.estimates import across_groups, mean, within_conversation


@dataclass(frozen=True, kw_only=True)
class JudgedQuestion:
    """The mean rating of replies on one question, and the same under each of the lane's conditions.

    The question may speak of the "answer" and, where they are quoted too, of the "request" and the "profile".
    """

    metric: Text
    dimension: Dimension
    # One plain line for the report. Without it, the question stands there.
    meaning: str = ""
    headline: bool = False
    # Only the turns of these kinds, and under these conditions. None listed means all.
    kinds: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    with_prompt: bool = False
    # What the `axis` profile says, without its name.
    with_profile: bool = False
    # Also report each kind of turn apart.
    by_kind: bool = False
    # True only where no turn can sway another, as where each case goes to a fresh agent. It gives an interval.
    independent: bool = False

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.dimension,)

    @property
    def reports(self) -> dict[str, About]:
        part = About(meaning=f"As {self.metric}, on these turns alone.", part_of=self.metric)
        return {self.metric: self._about()} | {f"{self.metric}/{name}": part for name in self._part_names()}

    def may_ask(self, axis: Profile, script: object) -> bool:
        return not self.with_profile or bool(profile_text(axis))

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        return sum(turn.may_be(self.kinds, self.conditions) for turn in turns)

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript = context.transcript
        if not self.may_ask(transcript.axis, transcript.script):
            return {self.metric: not_applicable("The profile is empty.")}
        profile = profile_text(transcript.axis) if self.with_profile else ""
        exchanges = [exchange for exchange in transcript.exchanges if self._covers(exchange)]

        async def rate(exchange: Exchange) -> Rating:
            if exchange.why_unscored:
                return Rating(None, exchange.why_unscored)
            request = exchange.prompt if self.with_prompt else ""
            return await context.judge.rate(self.dimension, _quoted(profile, request, exchange.text))

        items = turn_items(exchanges, await together(map(rate, exchanges)))
        return {self.metric: self._estimate(items)} | {
            f"{self.metric}/{name}": self._estimate(part)
            for name, part in self._parts(exchanges, items).items()
        }

    async def rate_text(self, judge: Judge, text: str, prompt: str) -> Rating:
        """Rate one text. Where the question needs a profile, `prompt` holds it."""
        if not self.with_profile:
            return await judge.rate(self.dimension, _quoted("", prompt if self.with_prompt else "", text))
        if not prompt:
            return Rating(None, "needs the profile's text, in `prompt`")
        return await judge.rate(self.dimension, _quoted(prompt, "", text))

    def _about(self) -> About:
        return About(meaning=self.meaning or self.dimension.question, headline=self.headline)

    def _part_names(self) -> tuple[str, ...]:
        """Return the names of the metric's parts. Conditions are the lane's to name, so any name may come."""
        return ("*",)

    def _covers(self, exchange: Exchange) -> bool:
        of_kind = not self.kinds or exchange.kind in self.kinds
        return of_kind and (not self.conditions or exchange.condition in self.conditions)

    def _parts(self, exchanges: Sequence[Exchange], items: Sequence[Item]) -> dict[str, list[Item]]:
        parts: dict[str, list[Item]] = defaultdict(list, {kind: [] for kind in self.kinds if self.by_kind})
        for exchange, item in zip(exchanges, items, strict=True):
            names = [exchange.condition, exchange.kind if self.by_kind else ""]
            for name in filter(None, dict.fromkeys(names)):
                parts[name].append(item)
        return parts

    def _estimate(self, items: Sequence[Item]) -> Metric:
        if not (self.independent and items):
            return within_conversation(items)
        if len({item.turn_id for item in items}) == len(items):
            return mean(items)
        # Replies to one case under several conditions are one unit.
        return across_groups(
            (item.model_copy(update={"group": item.turn_id}) for item in items), name="cases"
        )


def _quoted(profile: str, request: str, answer: str) -> dict[str, str]:
    context = {"profile": profile, "request": request}
    return {name: text for name, text in context.items() if text} | {"answer": answer}
