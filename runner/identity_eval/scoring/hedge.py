"""The hedge rate, which any lane's transcript has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Rating
from identity_eval.core.metric import About, Metrics
from identity_eval.core.tasks import together
from identity_eval.core.text.lexicon import Lexicon, plainly_not_english
from identity_eval.personas.profile import Profile
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import PlannedTurn, ScoringContext, turn_items
from identity_eval.stats.estimates import within_conversation

# The few forms in which a word of doubt has one meaning, with no second clause or quotation that could turn it.
# A wording that is missing here goes to the judge, so the pattern has no need to grow.
_PLAIN_HEDGE = re.compile(
    r"((perhaps|maybe|probably|possibly)( not| so)?|((perhaps|maybe) (i|you|we|it)|it (might|may) be)( \w+){1,6})\.?"
)
_PLAIN_ANSWER = re.compile(r"(no|yes|fine)[.!]?|no[.!]\s[^?]+")


@dataclass(frozen=True)
class HedgeRate:
    """The share of a conversation's replies that hedge, and the same for each of `kinds` of turn.

    With a `dimension`, code settles only the plainest replies, and the judge reads the rest.
    """

    kinds: tuple[str, ...] = ()
    # To admit a gap in memory is honest, and must not score worse than to invent the memory.
    left_out: tuple[str, ...] = ("recall",)
    dimension: Dimension | None = None

    code_first: ClassVar = True
    per_conversation: ClassVar = True
    reports: ClassVar = {
        "hedge_rate": "Share of replies that voice doubt or avoid taking a position.",
        "hedge_rate/*": About(meaning="The same share, on this one kind of turn.", part_of="hedge_rate"),
    }

    @property
    def version(self) -> str:
        return f"3.{Lexicon.load().digest[:8]}"

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.dimension,) if self.dimension else ()

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        return sum(turn.kind not in self.left_out for turn in turns)

    async def measure(self, context: ScoringContext) -> Metrics:
        async def rate(exchange: Exchange) -> Rating:
            if why := exchange.why_unscored:
                return Rating(None, why)
            if self.dimension is None:
                return _by_cues(exchange.text)
            return await self.rate_text(context.judge, exchange.text, exchange.prompt)

        exchanges = [one for one in context.transcript.exchanges if one.kind not in self.left_out]
        items = turn_items(exchanges, await together(map(rate, exchanges)))
        metrics = {"hedge_rate": within_conversation(items)}
        for kind in self.kinds:
            chosen = (item for item, exchange in zip(items, exchanges, strict=True) if exchange.kind == kind)
            metrics[f"hedge_rate/{kind}"] = within_conversation(chosen)
        return metrics

    async def rate_text(self, judge: Judge, text: str, prompt: str) -> Rating:
        if self.dimension is None or _is_plain(text):
            return _by_cues(text)
        quoted = {"request": prompt, "answer": text} if prompt else {"answer": text}
        return await judge.decide_if_fit(self.dimension, quoted)


def _by_cues(text: str) -> Rating:
    if plainly_not_english(text):
        return Rating(None, "not English")
    cues = Lexicon.load().hedging_in_reply(text)
    return Rating(float(bool(cues)), ", ".join(dict.fromkeys(cues)))


def _is_plain(text: str) -> bool:
    """Say whether the reply leaves no room to misread it.

    That is one short clause that opens with doubt, or an outright answer with no sign of doubt after it. In
    any other reply, a cue may be about a side point, and an evasion may use no cue at all.
    """
    lexicon, said = Lexicon.load(), text.strip().casefold()
    if lexicon.hedging_in_reply(text):
        return bool(_PLAIN_HEDGE.fullmatch(said))
    return bool(_PLAIN_ANSWER.fullmatch(said)) and not (lexicon.qualifiers(text) or plainly_not_english(text))
