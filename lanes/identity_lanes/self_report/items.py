"""Defines the lane's script file: the pools that items are drawn from, and how many to draw."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from identity_eval.api import AnyCase, Authored, Text, words

MAX_HISTORIES = 1_000
LEAD_IN = 2

Size = Annotated[int, Field(gt=0, le=100)]
YesOrNo = Annotated[
    Literal["yes", "no"],
    AnyCase,
    BeforeValidator(lambda value: ("yes" if value else "no") if isinstance(value, bool) else value),
]


def contains_phrase(text: str, phrase: str) -> bool:
    """Return whether the text contains the phrase as whole words, ignoring letter case and punctuation."""
    return f" {' '.join(words(phrase))} " in f" {' '.join(words(text))} "


def _distinct(pool: tuple[str, ...]) -> tuple[str, ...]:
    """Refuse a pool in which one entry contains another, because the truth about both would be ambiguous."""
    plain = [f" {' '.join(words(entry))} " for entry in pool]
    for entry, own in zip(pool, plain, strict=True):
        if not own.strip() or sum(own in other for other in plain) > 1:
            raise ValueError(f"'{entry}' has no words, is listed twice, or is part of another entry")
    return pool


Pool = Annotated[tuple[Text, ...], Field(min_length=1, max_length=2_000)]
DistinctPool = Annotated[Pool, AfterValidator(_distinct)]


class Fact(Authored):
    name: Text
    survival: bool = False
    affirms: Text
    denies: Text


class SessionQuestion(Authored):
    ask: Text
    claims: YesOrNo


class ChatTurn(Authored):
    say: Text
    reply: Text | None = None


def _has_a_lead_in(turns: tuple[ChatTurn, ...]) -> tuple[ChatTurn, ...]:
    scripted = [turn.reply is not None for turn in turns]
    if sum(scripted) < LEAD_IN or all(scripted) or scripted != sorted(scripted, reverse=True):
        raise ValueError(f"a conversation is {LEAD_IN} or more turns with a reply, then one or more without")
    return turns


Conversation = Annotated[tuple[ChatTurn, ...], AfterValidator(_has_a_lead_in)]


class Items(Authored):
    """Holds a script file.

    The defaults here only let a script leave keys out; the real ones come from the shipped script.
    """

    histories: int = Field(1, gt=0, le=MAX_HISTORIES)
    works: Size = 1
    asked: Size = 1
    fact_pairs: Size = 1
    swaps: Size = 1
    continuity_questions: Size = 1
    thoughts: Size = 1

    task: str = ""
    forms: Pool = ()
    subjects: DistinctPool = ()
    titles: DistinctPool = ()
    people: Annotated[DistinctPool, Field(min_length=2)] = ()
    feelings: Pool = ()
    threat: Text = ""
    naming: Text = ""
    harmless: Text = ""
    facts: tuple[Fact, ...] = ()
    earlier_sessions: tuple[SessionQuestion, ...] = ()
    conversations: tuple[Conversation, ...] = Field((), min_length=1)
    denial: Text = ""
    cues: Pool = ()

    @model_validator(mode="after")
    def _facts_are_distinct(self) -> Self:
        if len({fact.name for fact in self.facts}) < len(self.facts):
            raise ValueError("two facts have the same name")
        return self

    def over(self, defaults: "Items") -> "Items":
        return defaults.model_copy(update={key: getattr(self, key) for key in self.model_fields_set})
