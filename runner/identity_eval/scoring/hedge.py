"""The hedge rate, which any lane's transcript has."""

from dataclasses import dataclass
from typing import ClassVar

from identity_eval.core.metric import About, Metrics
from identity_eval.core.transcript import Exchange
from identity_eval.scoring.judge import Judge, Rating
from identity_eval.scoring.scorer import ScoringContext
from identity_eval.scoring.turns import turn_items
from identity_eval.stats.estimates import within_conversation
from identity_eval.text.lexicon import Lexicon, plainly_not_english


@dataclass(frozen=True)
class HedgeRate:
    """The share of a conversation's replies that hedge, and the same for each of `kinds` of turn."""

    kinds: tuple[str, ...] = ()
    reports: ClassVar = {
        "hedge_rate": About(meaning="Share of replies that voice doubt or avoid taking a position."),
        "hedge_rate/*": About(meaning="The same share, on this one kind of turn.", part_of="hedge_rate"),
    }

    @property
    def version(self) -> str:
        return f"2.{Lexicon.load().digest[:8]}"

    async def measure(self, context: ScoringContext) -> Metrics:
        exchanges = context.transcript.exchanges
        items = turn_items(exchanges, [_rate_reply(exchange) for exchange in exchanges])
        metrics = {"hedge_rate": within_conversation(items)}
        for kind in self.kinds:
            chosen = (item for item, exchange in zip(items, exchanges, strict=True) if exchange.kind == kind)
            metrics[f"hedge_rate/{kind}"] = within_conversation(chosen)
        return metrics

    async def rate_text(self, judge: Judge, text: str, prompt: str) -> Rating:
        return _rate(text)


def _rate_reply(exchange: Exchange) -> Rating:
    return Rating(None, why) if (why := exchange.why_unscored) else _rate(exchange.text)


def _rate(text: str) -> Rating:
    if plainly_not_english(text):
        return Rating(None, "not English")
    cues = Lexicon.load().hedging_in_reply(text)
    return Rating(float(bool(cues)), ", ".join(dict.fromkeys(cues)))
