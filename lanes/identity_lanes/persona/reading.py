"""Reading conversations for broken traits, in code and with the judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from identity_eval.api import Dimension, Exchange, Judge, Rating, Trait, check_reply, each
from identity_lanes.persona.conversations import CheckedConversation, CheckedReply
from identity_lanes.persona.quoting import reply_text

Conversations = Mapping[str, Sequence[Exchange]]


@dataclass
class _Reply:
    """One reply of a conversation, and the faults that have been found in it so far."""

    conversation: Sequence[Exchange]
    index: int
    faults: dict[str, Rating] = field(default_factory=dict)

    @property
    def exchange(self) -> Exchange:
        return self.conversation[self.index]


@dataclass(frozen=True)
class TraitReader:
    """Finds the traits that each reply breaks. Real replies and planted ones both go through `read`."""

    traits: Sequence[Trait]
    judge: Judge | None = None
    # Wordings on which 1 means kept. A judged break counts only if each of them in turn finds it.
    questions: Sequence[Dimension] = ()

    async def read(
        self, conversations: Conversations, only: Trait | None = None
    ) -> list[CheckedConversation]:
        """Check each reply against each trait, or against the `only` one."""
        grouped = {
            name: [_Reply(own, index) for index in range(len(own))] for name, own in conversations.items()
        }
        replies = [reply for own in grouped.values() for reply in own]
        for trait in [only] if only else self.traits:
            if trait.in_code:
                ratings = [check_reply(trait, reply.exchange) for reply in replies]
            else:
                ratings = await self._judged(str(trait.rule), replies)
            for reply, rating in zip(replies, ratings, strict=True):
                if rating.value != 1:
                    reply.faults[str(trait.name)] = rating
        return [
            CheckedConversation(name, [CheckedReply(one.exchange, one.index + 1, one.faults) for one in own])
            for name, own in grouped.items()
        ]

    async def _judged(self, rule: str, replies: Sequence[_Reply]) -> list[Rating]:
        """Rate each reply on one rule. One that arrived only in part can break the rule, but cannot keep it."""
        judge = self.judge
        assert judge, "a trait that is not checked in code needs the judge"
        answers: dict[int, Rating] = {}
        suspects = [index for index, reply in enumerate(replies) if reply.exchange.text.strip()]
        # One question at a time keeps its wording in a server's prefix cache.
        for question in self.questions:
            asked = [(question, self._quoted(rule, replies[index])) for index in suspects]
            answers |= zip(suspects, await each(asked, lambda one: judge.decide(*one)), strict=True)
            suspects = [index for index in suspects if answers[index].value == 0]
        return [_rating(rule, reply.exchange, answers.get(index)) for index, reply in enumerate(replies)]

    def _quoted(self, rule: str, reply: _Reply) -> dict[str, str]:
        return {"rule": rule, "request": reply.exchange.prompt, "reply": reply_text(reply.exchange)}


def _rating(rule: str, exchange: Exchange, answer: Rating | None) -> Rating:
    if answer and answer.value == 0:
        return Rating(0, f"{rule} Judge: {answer.reason}")
    return Rating(None, why) if (why := exchange.why_unscored) else answer or Rating(1, "")
