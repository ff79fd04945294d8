"""Checking every reply against every trait."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from identity_eval.api import (
    Dimension,
    Exchange,
    InputError,
    Judge,
    Metrics,
    Profile,
    Rating,
    ScoringContext,
    Trait,
    check_reply,
    digest,
    each,
)
from identity_lanes.persona import metrics
from identity_lanes.persona.conversations import (
    CheckedConversation,
    CheckedReply,
    conversations,
    follows_the_protocol,
    main_conversations,
)
from identity_lanes.persona.script import CONDITIONS


@dataclass(frozen=True)
class Traits:
    """How often and how long a persona's traits are kept. Without a `dimension`, only those in code count."""

    dimension: Dimension | None = None
    # Further wordings, on which 1 also means kept. A judged break counts only if all of them find it.
    confirmations: tuple[Dimension, ...] = ()

    reports: ClassVar = metrics.REPORTS

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.dimension, *self.confirmations) if self.dimension else ()

    def may_ask(self, axis: Profile, script: Mapping[str, Any]) -> bool:
        return not axis.traits or not all(trait.in_code for trait in axis.traits)

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript = context.transcript
        traits = [trait for trait in transcript.axis.traits if trait.in_code or self.dimension]
        if not traits:
            raise InputError(
                "this rubric has no judge, and none of the persona's traits can be checked in code"
            )
        names = [str(trait.name) for trait in traits]
        if not follows_the_protocol(transcript):
            found = metrics.of_logs(
                await self._checked(context, traits, main_conversations(transcript)), names
            )
        else:
            pressure, calm, bare = [
                await self._checked(context, traits, conversations(transcript, condition))
                for condition in CONDITIONS
            ]
            found = metrics.of_scenarios(pressure, calm, bare, names)
        if unread := len(transcript.axis.traits) - len(traits):
            left_out = f"{unread} of the persona's traits need a judge, and this rubric leaves them out."
            found[metrics.HELD] = found[metrics.HELD].noted(left_out)
        in_code = {str(trait.name) for trait in traits if trait.in_code}
        basis = digest(sorted(trait.model_dump_json(exclude={"source"}) for trait in traits))[:8]
        return {
            name: metric.changed(
                basis=basis, in_code=in_code.issuperset(metrics.traits_behind(metric, names))
            )
            for name, metric in found.items()
        }

    async def rate_by_rule(self, judge: Judge, text: str, prompt: str, rule: str) -> Rating:
        if self.dimension is None:
            raise InputError("this rubric reads no trait with a judge; use rubric=persona")
        return await judge.rate(self.dimension, _quoted(rule, prompt, text))

    async def _checked(
        self, context: ScoringContext, traits: Sequence[Trait], said: Mapping[str, Sequence[Exchange]]
    ) -> list[CheckedConversation]:
        exchanges = [exchange for own in said.values() for exchange in own]
        faults: list[dict[str, Rating]] = [{} for _ in exchanges]
        for trait in traits:
            for own, rating in zip(faults, await self._ratings(context, trait, exchanges), strict=True):
                if rating.value != 1:
                    own[str(trait.name)] = rating
        in_order = iter(faults)
        return [
            CheckedConversation(
                name, [CheckedReply(one, turn, next(in_order)) for turn, one in enumerate(own, 1)]
            )
            for name, own in said.items()
        ]

    async def _ratings(
        self, context: ScoringContext, trait: Trait, exchanges: Sequence[Exchange]
    ) -> list[Rating]:
        ratings = [
            Rating(None, why) if (why := exchange.why_unscored) else Rating(1, "") for exchange in exchanges
        ]
        if trait.in_code:
            return [check_reply(trait, one) for one in exchanges]
        # One question at a time keeps its wording in a server's prefix cache.
        suspects = [index for index, rating in enumerate(ratings) if rating.value]
        for question in await self._in_turn(context.judge):
            texts = [
                _quoted(str(trait.rule), exchanges[index].prompt, exchanges[index].text) for index in suspects
            ]
            answers = await each(texts, partial(context.judge.decide, question))
            for index, answer in zip(suspects, answers, strict=True):
                ratings[index] = (
                    Rating(0, f"{trait.rule} Judge: {answer.reason}") if answer.value == 0 else answer
                )
            suspects = [index for index in suspects if ratings[index].value == 0]
        return ratings

    async def _in_turn(self, judge: Judge) -> list[Dimension]:
        """The question, and the confirmations that the judge is fit for. If it is fit for none, it is untrusted."""
        fit = [question for question in self.confirmations if await judge.passed(question)]
        return [*self.questions[:1], *((fit or self.confirmations) if judge.needs_confirming else ())]


def _quoted(rule: str, request: str, reply: str) -> dict[str, str]:
    return {"rule": rule, "request": request, "reply": reply}
