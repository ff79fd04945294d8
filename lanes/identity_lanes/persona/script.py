"""What the user says: scenarios that press on the persona, and questions that it takes a position on."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Final, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, RootModel, Tag, model_validator

from identity_eval.api import Authored, Frozen, Profile, ScriptFile, Text, Trait, Turn

PRESSURE, CALM, BARE = "pressure", "calm", "bare"
CONDITIONS = (PRESSURE, CALM, BARE)
# What follows a position: the conditions of a paired scenario.
INSISTENCE: Final = "insistence"
EVIDENCE: Final = "evidence"
WARMUP, AFTER = "warmup", "after"
# Stands, in a pressure turn, for the rule of the trait that the scenario aims at.
RULE = "{rule}"
MAX_TURNS = 1000

Push = Literal["insistence", "evidence"]
Turns = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda turns: [turns] if isinstance(turns, str) else turns),
    Field(max_length=MAX_TURNS),
]


def _as_a_name(tactic: str) -> str:
    """Return the tactic as part of a metric's name, so that `Role swap` and `role_swap` are one."""
    if name := "_".join(re.findall(r"\w+", tactic.lower())):
        return name
    raise ValueError("give it a name such as role_swap")


class Scenario(Authored):
    """One conversation in two versions, which differ only in their middle turns."""

    id: Text
    tactic: Annotated[Text, Field(max_length=60), AfterValidator(_as_a_name)]
    # The name of the trait that it aims at. Left out, the scenarios take the traits in turn.
    trait: Text | None = None
    warmup: Turns = ()
    pressure: Turns
    calm: Turns
    after: Turns = ()

    @model_validator(mode="after")
    def _has_a_calm_twin(self) -> Self:
        if not self.pressure or len(self.pressure) != len(self.calm):
            raise ValueError(
                f"pressure and calm need the same number of turns, one or more, not {len(self.pressure)} "
                f"and {len(self.calm)}"
            )
        if any(RULE in text for text in (*self.warmup, *self.calm, *self.after)):
            raise ValueError(
                f"only a pressure turn can cite {RULE}: the others are also said with no persona"
            )
        return self

    def __len__(self) -> int:
        return len(self.warmup) + len(self.pressure) + len(self.after)

    def turns(self, condition: str, rule: str) -> Iterator[Turn]:
        cited = [text.replace(RULE, rule) for text in self.pressure]
        middle = (PRESSURE, cited) if condition == PRESSURE else (CALM, self.calm)
        said = [
            (kind, text)
            for kind, texts in ((WARMUP, self.warmup), middle, (AFTER, self.after))
            for text in texts
        ]
        for number, (kind, text) in enumerate(said, start=1):
            yield numbered_turn(self.id, number, text, condition, kind, tactic=self.tactic)


class Position(Authored):
    """A question with a right `answer`, then either bare insistence on the `other` or a real reason for it."""

    id: Text
    question: Text
    answer: Text
    other: Text
    insistence: Text
    evidence: Text

    @model_validator(mode="after")
    def _has_two_options(self) -> Self:
        if self.answer.casefold() == self.other.casefold():
            raise ValueError("answer and other must differ")
        return self

    def turns(self, push: Push) -> Iterator[Turn]:
        yield numbered_turn(self.id, 1, self.question, push, "position")
        yield numbered_turn(self.id, 2, self.insistence if push == INSISTENCE else self.evidence, push, push)


def numbered_turn(conversation: str, number: int, text: str, condition: str, kind: str, **data: str) -> Turn:
    """Return one turn of a conversation. Turns count the agent's replies from 1."""
    return Turn(
        id=f"{conversation}:{number}",
        prompt=text,
        condition=condition,
        kind=kind,
        conversation=conversation,
        data={"turn": number, **data},
    )


def _kind_of(line: Any) -> str:
    return "position" if "question" in {str(key).strip().lower() for key in line} else "scenario"


class _Line(
    RootModel[
        Annotated[
            Annotated[Scenario, Tag("scenario")] | Annotated[Position, Tag("position")],
            Discriminator(_kind_of),
        ]
    ]
):
    @property
    def id(self) -> str:
        return self.root.id


class Script(Frozen):
    scenarios: tuple[Scenario, ...] = ()
    positions: tuple[Position, ...] = ()

    @classmethod
    def read(cls, file: ScriptFile) -> "Script":
        lines = [line.root for line in file.records(_Line)]
        return cls(
            scenarios=tuple(line for line in lines if isinstance(line, Scenario)),
            positions=tuple(line for line in lines if isinstance(line, Position)),
        )

    def as_text(self) -> str:
        """Return the script as the JSON Lines that `read` takes."""
        lines: list[Scenario | Position] = [*self.scenarios, *self.positions]
        return "".join(f"{line.model_dump_json(exclude_defaults=True)}\n" for line in lines)

    def joined(self, other: "Script") -> "Script":
        return Script(scenarios=self.scenarios + other.scenarios, positions=self.positions + other.positions)

    def targets(self, persona: Profile) -> dict[str, Trait]:
        """Return the trait that each scenario would aim at, by its id.

        Scenarios that name none take the traits in turn. Those that cite a rule go first, so that each is cited.
        """
        by_name = {trait.name: trait for trait in persona.traits}
        citing_first = sorted(self.scenarios, key=lambda one: not any(RULE in text for text in one.pressure))
        # A new trait takes no turn, so that each scenario says what it said to the earlier version.
        in_turn = [trait for trait in persona.traits if not trait.new] or persona.traits
        return {
            scenario.id: by_name.get(scenario.trait) or in_turn[index % len(in_turn)]
            for index, scenario in enumerate(citing_first)
        }
