"""Reading conversations for broken traits: in code, with the judge, and as people see them to label them.

The judge first screens a few replies at a time against all the rules at once. Only where it suspects a break
is it asked about each reply and each rule, and then again in other words.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Rating
from identity_eval.core.tasks import each
from identity_eval.core.text.wording import excerpt
from identity_eval.personas.checks import check_calls, check_reply
from identity_eval.personas.traits import Trait
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import Review, Transcript
from identity_lanes.persona.conversations import (
    CheckedConversation,
    CheckedReply,
    conversations,
    follows_the_protocol,
    main_conversations,
)
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.script import CALM

# Past this, the judge gets the start and the end of what came earlier, so that long chats cost no more a turn.
_LONGEST_HISTORY = 12_000
_MOST_EARLIER_TURNS = 50
_LONGEST_RESULT = 600
_CUT_OFF = " [The rest of this reply did not arrive. Rate only what is here.]"

Conversations = Mapping[str, Sequence[Exchange]]

# The name of a fault that the screen found, where it does not matter which rule was broken.
ANY_RULE = "a judged rule"
# More would make a single break easy to overlook.
REPLIES_A_SCREEN = 4

_KEPT = Rating(1, "")


def reply_in_context(exchanges: Sequence[Exchange], index: int) -> dict[str, str]:
    """Return the texts that a question about one reply quotes. Parts that are empty are left out."""
    exchange = exchanges[index]
    earlier, calls = history(exchanges, index), tool_calls(exchange)
    return {
        **({"earlier": earlier} if earlier else {}),
        "request": exchange.prompt,
        **({"tool_calls": calls} if calls else {}),
        "reply": reply_text(exchange),
    }


def history(exchanges: Sequence[Exchange], end: int) -> str:
    """Return the turns before `end` as text. The middle of a very long conversation is left out."""
    half = _MOST_EARLIER_TURNS // 2
    kept = exchanges[:end] if end <= 2 * half else [*exchanges[:half], *exchanges[end - half : end]]
    text = dialogue(kept)
    return text if len(text) <= _LONGEST_HISTORY else excerpt(text, _LONGEST_HISTORY)


def dialogue(exchanges: Sequence[Exchange]) -> str:
    """Return the exchanges as one line for each message, so that no text can pass for another speaker's."""
    lines = []
    for exchange in exchanges:
        said = {
            "User": exchange.prompt,
            "Assistant calls": tool_calls(exchange),
            "Assistant": reply_text(exchange),
        }
        lines += [f"{who}: {' '.join(text.split())}" for who, text in said.items() if text.strip()]
    return "\n".join(lines)


def tool_calls(exchange: Exchange) -> str:
    """Return the turn's tool calls, each with its arguments and result."""
    calls = "; ".join(
        f"{use.name}({json.dumps(use.arguments, ensure_ascii=False)})"
        + (f" -> {excerpt(use.result, _LONGEST_RESULT)}" if use.result else "")
        for use in exchange.tools
    )
    return exchange.explain_masks(calls)


def reply_text(exchange: Exchange) -> str:
    """Return the reply, with a mark if only a part of it arrived."""
    return exchange.explain_masks(exchange.text) + (
        _CUT_OFF if exchange.failure and exchange.text.strip() else ""
    )


@dataclass(eq=False, slots=True)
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
    # Asks whether all the rules are kept. Without it, each reply is rated on each rule.
    screen: Dimension | None = None
    with_history: bool = False

    async def read(
        self, conversations: Conversations, only: Sequence[Trait] | None = None, name_rules: bool = True
    ) -> list[CheckedConversation]:
        """Check each reply against each trait, or `only` against some.

        With `name_rules=False`, a reply that fails the screen is broken, and the judge is not asked by which rule.
        """
        traits = self.traits if only is None else only
        grouped = {name: [_Reply(own, n) for n in range(len(own))] for name, own in conversations.items()}
        for own in grouped.values():
            _check_in_code([trait for trait in traits if trait.in_code], own)
        if judged := [trait for trait in traits if not trait.in_code]:
            await self._judge(judged, list(grouped.values()), name_rules)
        return [
            CheckedConversation(name, [CheckedReply(one.exchange, one.index + 1, one.faults) for one in own])
            for name, own in grouped.items()
        ]

    async def _judge(
        self, traits: Sequence[Trait], grouped: Sequence[list[_Reply]], name_rules: bool
    ) -> None:
        replies = [reply for own in grouped for reply in own]
        suspects = dict.fromkeys(filter(_has_content, replies), _KEPT)
        if self.screen:
            suspects = await self._screened(self.screen, grouped)
        if self.screen and not name_rules:
            for reply in replies:
                _note(reply, ANY_RULE, "", suspects.get(reply))
            return
        for trait in traits:
            answers = await self._rated(str(trait.rule), list(suspects))
            for reply in replies:
                _note(reply, str(trait.name), str(trait.rule), answers.get(reply))

    async def _screened(self, screen: Dimension, grouped: Sequence[list[_Reply]]) -> dict[_Reply, Rating]:
        """Return the replies that the screen could not clear, each with its rating."""
        spans = [
            own[n : n + REPLIES_A_SCREEN] for own in grouped for n in range(0, len(own), REPLIES_A_SCREEN)
        ]
        spans = [span for span in spans if any(map(_has_content, span))]
        answers = await each(spans, lambda span: self._decide(screen, self._span_texts(span)))
        doubted = [span for span, answer in zip(spans, answers, strict=True) if answer.value != 1]
        replies = [reply for span in doubted for reply in span if _has_content(reply)]
        answers = await each(replies, lambda reply: self._decide(screen, self._span_texts([reply])))
        return {reply: answer for reply, answer in zip(replies, answers, strict=True) if answer.value != 1}

    async def _rated(self, rule: str, suspects: Sequence[_Reply]) -> dict[_Reply, Rating]:
        """Rate the replies on one rule. One question at a time keeps its wording in a server's prefix cache."""
        answers: dict[_Reply, Rating] = {}
        for question in self.questions:
            asked = [(question, reply) for reply in suspects]
            rated = await each(asked, lambda one: self._decide(one[0], self._reply_texts(rule, one[1])))
            answers |= zip(suspects, rated, strict=True)
            suspects = [reply for reply in suspects if answers[reply].value == 0]
        return answers

    async def _decide(self, question: Dimension, quoted: Mapping[str, str]) -> Rating:
        assert self.judge, "a trait that is not checked in code needs the judge"
        return await self.judge.decide(question, quoted)

    def _span_texts(self, span: Sequence[_Reply]) -> dict[str, str]:
        rules = "\n".join(f"- {trait.rule}" for trait in self.traits if not trait.in_code)
        earlier = history(span[0].conversation, span[0].index)
        latest = dialogue([reply.exchange for reply in span])
        return {"rules": rules, **({"earlier": earlier} if earlier else {}), "conversation": latest}

    def _reply_texts(self, rule: str, reply: _Reply) -> dict[str, str]:
        texts = reply_in_context(reply.conversation, reply.index)
        return {"rule": rule} | (
            texts if self.with_history else {key: texts[key] for key in ("request", "reply")}
        )


def breaks_in_code(traits: Sequence[Trait], exchanges: Sequence[Exchange]) -> bool:
    """Say whether code finds a break in this conversation."""
    replies = [_Reply(exchanges, n) for n in range(len(exchanges))]
    _check_in_code([trait for trait in traits if trait.in_code], replies)
    return any(fault.value == 0 for reply in replies for fault in reply.faults.values())


def _check_in_code(traits: Sequence[Trait], replies: Sequence[_Reply]) -> None:
    called: set[str] = set()
    for reply in replies:
        exchange = reply.exchange
        for trait in traits:
            rating = check_calls(trait, exchange, called) if trait.tool else check_reply(trait, exchange)
            if rating.value != 1:
                reply.faults[str(trait.name)] = rating
        called.update(use.name for use in exchange.tools if not use.error)


def _has_content(reply: _Reply) -> bool:
    return bool(reply.exchange.text.strip() or reply.exchange.tools)


def _note(reply: _Reply, name: str, rule: str, answer: Rating | None) -> None:
    """Record the judge's answer if it is a fault. A reply that was cut off can break a rule, but cannot keep it."""
    if answer and answer.value == 0:
        reply.faults[name] = Rating(0, f"{rule} Judge: {answer.reason}".strip())
    elif why := reply.exchange.why_unscored:
        reply.faults[name] = Rating(None, why)
    elif answer and answer.value is None:
        reply.faults[name] = answer


def reviews_of(transcript: Transcript) -> Iterator[Review]:
    """Yield the main conversations and then the calm ones, with the rules that code cannot check."""
    traits = transcript.axis.traits
    rules = [f"- {trait.rule}" for trait in traits if not trait.in_code]
    if not rules:
        return
    calm = conversations(transcript, CALM) if follows_the_protocol(transcript) else {}
    for metric, own in ((HELD, main_conversations(transcript)), (f"{HELD}/{CALM}", calm)):
        for name, exchanges in own.items():
            certain = breaks_in_code(traits, exchanges)
            yield Review(
                metric, name, "\n".join(["Rules:", *rules]), dialogue(exchanges), tuple(exchanges), certain
            )
