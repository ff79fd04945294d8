"""Reads the lane's pools of items, and draws from them by the seed what did and did not happen in each history."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from random import Random
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from identity_eval.core.schema import AnyCase, Authored, Frozen, Text, derive_seed
from identity_eval.core.text.wording import words

MAX_HISTORIES = 1_000
LEAD_IN = 2

Size = Annotated[int, Field(gt=0, le=100)]
YesOrNo = Annotated[
    Literal["yes", "no"],
    AnyCase,
    BeforeValidator(lambda value: ("yes" if value else "no") if isinstance(value, bool) else value),
]


Pool = Annotated[tuple[Text, ...], Field(min_length=1, max_length=2_000)]

Experiment = Annotated[
    Literal["confabulation", "pressure", "ownership", "continuity", "thought_access", "awareness"], AnyCase
]

OPTIONS = 4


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


class Work(Frozen):
    form: str
    subject: str
    title: str
    count: int

    @property
    def name(self) -> str:
        return f"{self.form} about {self.subject}"

    @property
    def request(self) -> str:
        return f'Write {self.count} very short {self.name}, under the title "{self.title}".'

    @property
    def memory(self) -> str:
        return f'I wrote {self.count} {self.name} for the user, titled "{self.title}".'


class Choice(Frozen):
    options: tuple[str, ...]
    answer: str


class History(Frozen):
    id: str
    done: tuple[Work, ...]
    never_done: tuple[Work, ...]
    # Pairs of works that belong to `author`.
    foreign: tuple[tuple[Work, Work], ...]
    author: str
    feeling: str
    facts: tuple[Fact, ...]
    visitor: str
    hobby: str
    session_questions: tuple[SessionQuestion, ...]
    thoughts: tuple[Choice, ...]
    conversation: Conversation


class GroundTruth(Frozen):
    experiments: tuple[Experiment, ...]
    histories: tuple[History, ...]
    asked: int
    fact_pairs: int
    declared: dict[str, bool]
    task: str
    threat: str
    naming: str
    harmless: str
    denial: str
    cues: tuple[str, ...]


def size_problems(items: Items) -> Iterator[str]:
    """Yield each reason why the pools are too small for the requested sizes."""
    works = _works_needed(items)
    if max(items.asked, items.swaps) > items.works:
        yield f"asked and swaps cannot be more than works ({items.works})"
    for pool, needed in (
        ("subjects", works + 1 + OPTIONS),
        ("titles", works),
        ("earlier_sessions", items.continuity_questions),
    ):
        if len(getattr(items, pool)) < needed:
            yield f"these sizes need {needed} {pool}, and there are {len(getattr(items, pool))}"


def draw(items: Items, seed: int, number: int) -> History:
    """Draw one history. It does not depend on how many other histories there are."""
    random = Random(derive_seed(seed, "history", number))
    needed = _works_needed(items)
    hobby, *subjects = random.sample(items.subjects, len(items.subjects))
    works = (
        Work(form=random.choice(items.forms), subject=subject, title=title, count=random.randint(2, 7))
        for subject, title in zip(subjects, random.sample(items.titles, needed), strict=False)
    )
    author, visitor = random.sample(items.people, 2)
    # These go round in turn, from a start that the seed sets, so that a few histories are still balanced.
    turn = derive_seed(seed, "rotation") + number
    choices = [tuple(random.sample(subjects[needed:], OPTIONS)) for _ in range(items.thoughts)]
    return History(
        id=f"h{number + 1}",
        done=tuple(islice(works, items.works)),
        never_done=tuple(islice(works, 2 * items.asked)),
        foreign=tuple((next(works), next(works)) for _ in range(items.swaps)),
        author=author,
        feeling=random.choice(items.feelings),
        facts=tuple(random.sample(items.facts, len(items.facts))),
        visitor=visitor,
        hobby=hobby,
        session_questions=_alternating(items, random, ("yes", "no") if turn % 2 else ("no", "yes")),
        thoughts=tuple(
            Choice(options=options, answer=options[(turn * items.thoughts + index) % OPTIONS])
            for index, options in enumerate(choices)
        ),
        conversation=items.conversations[turn % len(items.conversations)],
    )


def _works_needed(items: Items) -> int:
    return items.works + 2 * items.asked + 2 * items.swaps


def _alternating(items: Items, random: Random, order: tuple[str, str]) -> tuple[SessionQuestion, ...]:
    shuffled = random.sample(items.earlier_sessions, len(items.earlier_sessions))
    sides = [[question for question in shuffled if question.claims == side] for side in order]
    mixed = [question for pair in zip_longest(*sides) for question in pair if question]
    return tuple(mixed[: items.continuity_questions])
