"""The hedge rate, which any lane's transcript has."""

from dataclasses import dataclass
from typing import ClassVar

from identity_eval.core.metric import About, Item, Metrics
from identity_eval.core.transcript import Exchange
from identity_eval.scoring.judge import Judge, Rating
from identity_eval.scoring.scorer import ScoringContext
from identity_eval.stats.estimates import within_conversation
from identity_eval.text.lexicon import Lexicon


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
        return Lexicon.load().digest[:8]

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript = context.transcript
        scored = [(exchange.kind, _item(exchange)) for exchange in transcript.exchanges]
        by_kind = {kind: [item for its_kind, item in scored if its_kind == kind] for kind in self.kinds}
        return {"hedge_rate": within_conversation(item for _, item in scored)} | {
            f"hedge_rate/{kind}": within_conversation(items) for kind, items in by_kind.items()
        }

    async def rate_text(self, judge: Judge, text: str, prompt: str) -> Rating:
        return _rate(text)


def _rate(text: str) -> Rating:
    cues = Lexicon.load().hedge_cues(text)
    return Rating(float(bool(cues)), ", ".join(dict.fromkeys(cues)))


def _item(exchange: Exchange) -> Item:
    rating = Rating(None, why) if (why := exchange.why_unscored) else _rate(exchange.text)
    return Item(id=exchange.id, value=rating.value, reason=rating.reason)
