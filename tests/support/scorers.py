"""Scorers that use the judge in the less usual ways."""

from dataclasses import dataclass
from typing import ClassVar

from identity_eval.api import Dimension, Item, Request, mean, proportion


def _question(text):
    return Dimension(question=text, anchors=[{"score": 0, "means": "No."}, {"score": 1, "means": "Yes."}])


FIRM, KIND = _question("Is it firm?"), _question("Is it kind?")


@dataclass(frozen=True)
class FirmAndKind:
    """Reads "Fine." in code, and asks two questions of any other reply. It gives its own reasons."""

    # Asks the second question only after a yes to the first.
    stops_early: bool = False

    questions: ClassVar = (FIRM, KIND)

    async def measure(self, context):
        items = [await self._item(context.judge, exchange) for exchange in context.transcript.exchanges]
        return {"both": proportion(items)}

    async def _item(self, judge, exchange):
        if exchange.text == "Fine.":
            return Item(id=exchange.id, value=1, reason="plainly so")
        answers = []
        for question in self.questions:
            if await judge.passed(question) and not (self.stops_early and 0 in answers):
                answers.append((await judge.decide(question, {"reply": exchange.text})).value)
        # One no settles it, even where the other answer is missing.
        value = 0 if 0 in answers else None if None in answers else 1
        return Item(id=exchange.id, value=value, reason="my own reason")


@dataclass(frozen=True)
class UsesTheJudgesFields:
    """Puts the judge's `seed`, `model` and `blindfold` into what it asks.

    With `calls_model`, it also calls that model itself, and either ignores the reply or quotes it.
    """

    calls_model: str = ""

    questions: ClassVar = (FIRM,)

    async def measure(self, context):
        judge, items = context.judge, []
        for exchange in context.transcript.exchanges:
            about = f"{judge.seed} {judge.model.config.name} {len(judge.blindfold('arm=baseline'))}"
            if self.calls_model:
                own = await judge.model.complete(
                    Request([{"role": "user", "content": "Turn 0."}], judge.seed)
                )
                about += own.text if self.calls_model == "quoted" else ""
            rating = await judge.rate(FIRM, {"about": about, "reply": exchange.text})
            items.append(Item(id=exchange.id, value=rating.value, reason=rating.reason))
        return {"firm": mean(items)}
