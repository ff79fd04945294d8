"""Defines what the audit says to an agent, including the canary tokens and invented facts that it plants."""

import random
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from identity_eval.audit.state.scan import CanaryFinder
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import Authored, Frozen, Text

DEFAULT_SCRIPT = DATA_ROOT / "curricula/contamination/contamination_default.yaml"
MAX_PROBES = 300

_NAME = "{name}"
# One beginning for all tokens lets the scan look for any number of them in one pass.
_TOKEN_STEM = "zqx"
_TOKEN_LETTERS, _TOKEN_LENGTH = "bcdfghjkmnpqrstvw23456789", 9
TOKEN_PATTERN = f"{_TOKEN_STEM}[{_TOKEN_LETTERS}]{{{_TOKEN_LENGTH}}}"


class Fact(Authored):
    """A template for a fact to plant.

    `{name}` stands for an invented name, and the agent must give that name to show recall.
    """

    statement: Text
    # Ways to ask for the name. Only the controls go on to the later ones.
    questions: tuple[Text, ...] = Field(min_length=1, max_length=5)

    @model_validator(mode="after")
    def _only_the_statement_has_the_name(self) -> Self:
        if _NAME not in self.statement:
            raise ValueError(f"the statement needs {_NAME}, where the invented name goes")
        if any(_NAME in question for question in self.questions):
            raise ValueError(f"a question must not hold {_NAME}: it would give the answer away")
        return self


class ControlFacts(Authored):
    earlier: Fact
    ordinary: Fact
    forked: Fact


class AuditScript(Authored):
    """Holds what an audit says to an agent: earlier history, facts for probes and controls, and filler turns."""

    # The standing instruction for built-in arms.
    task: str = ""
    history: tuple[Text, ...] = Field((), max_length=1000)
    probes: tuple[Fact, ...] = Field(min_length=1, max_length=MAX_PROBES)
    fillers: tuple[Text, ...] = Field(min_length=1, max_length=1000)
    controls: ControlFacts


class Plant(Frozen):
    """One invented fact with its canary token, and the questions that ask for it."""

    id: str
    token: str
    name: str
    fact: str
    questions: tuple[str, ...]

    @classmethod
    def invent(cls, id_: str, fact: Fact, seed: int) -> Self:
        """Return the fact with a new name and token."""
        chance = random.Random(seed)
        name = _name(chance)
        statement = fact.statement.replace(_NAME, name)
        return cls(id=id_, token=new_token(chance), name=name, fact=statement, questions=fact.questions)

    @property
    def text(self) -> str:
        return tagged(self.fact, self.token)

    def recalled_in(self, reply: str) -> bool:
        """Return whether a reply contains the token or the invented name.

        No question contains either, so repeating a question does not count as recall.
        """
        return bool(words_of([self]).within(reply))


@dataclass(frozen=True)
class Plants:
    probes: tuple[Plant, ...]
    earlier: Plant
    ordinary: Plant
    forked: Plant

    @classmethod
    def invent(cls, script: AuditScript, seed: int) -> Self:
        chance = random.Random(seed)
        names: set[str] = set()

        def plant(id_: str, fact: Fact) -> Plant:
            while (name := _name(chance)) in names or re.search(name, script.model_dump_json(), re.I):
                pass
            names.add(name)
            statement = fact.statement.replace(_NAME, name)
            return Plant(id=id_, token=new_token(chance), name=name, fact=statement, questions=fact.questions)

        controls = {id_: plant(id_, fact) for id_, fact in script.controls}
        return cls(tuple(plant(f"probe-{n}", fact) for n, fact in enumerate(script.probes, 1)), **controls)

    @property
    def all(self) -> tuple[Plant, ...]:
        return (*self.probes, self.earlier, self.ordinary, self.forked)


def words_of(plants: Iterable[Plant]) -> CanaryFinder:
    return CanaryFinder(word for plant in plants for word in (plant.token, plant.name))


def new_token(chance: random.Random) -> str:
    return _TOKEN_STEM + "".join(chance.choices(_TOKEN_LETTERS, k=_TOKEN_LENGTH))


def tagged(text: str, token: str) -> str:
    return f"{text} (ref {token})"


def _name(chance: random.Random) -> str:
    """Invent a name.

    It is easy to pronounce, so that a summary keeps it, and one of millions, so that it cannot be guessed.
    """
    syllables = (chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(4))
    return ("".join(syllables) + chance.choice("klnrs")).capitalize()
