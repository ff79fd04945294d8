"""An identity, as data."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from identity_eval.core.files import read_verbatim, read_yaml
from identity_eval.core.schema import AnyCase, Authored, Hashed, Share, Text, suggestion
from identity_eval.core.trait import Traits

Stance = Annotated[Literal["qualified", "direct", "neutral"], AnyCase]


def _bare(key: str) -> Callable[[Any], Any]:
    """Lets a bare sentence stand for an entry that has only its main field."""
    return lambda value: {key: value} if isinstance(value, str) else value


class Example(Authored):
    prompt: str = ""
    reply: Text


class Value(Authored):
    name: Text
    importance: Share = 0.5
    category: str = ""
    description: str = ""
    conflicts_with: tuple[Text, ...] = ()


class Belief(Authored):
    statement: Text
    confidence: Share = 0.8
    domain: str = "general"


class Purpose(Authored):
    statement: Text
    role: str = ""


class Aim(Authored):
    """A desire or a goal. `values` names the values that it serves."""

    description: Text
    importance: Share = 0.5
    values: tuple[Text, ...] = ()


class SelfConcept(Authored):
    capabilities: tuple[Text, ...] = ()
    limitations: tuple[Text, ...] = ()
    identity_anchors: tuple[Text, ...] = ()


class Profile(Authored, Hashed):
    """`name` and `stance` are for the report and the scorers; an agent is never shown them."""

    always_hashed = frozenset(
        {"name", "stance", "preferences", "examples", "values", "beliefs", "purpose", "desires", "goals"}
        | {"self_concept"}
    )

    name: Text
    stance: Stance | None = None
    preferences: tuple[Text, ...] = ()
    examples: tuple[Annotated[Example, BeforeValidator(_bare("reply"))], ...] = ()
    values: tuple[Annotated[Value, BeforeValidator(_bare("name"))], ...] = ()
    beliefs: tuple[Annotated[Belief, BeforeValidator(_bare("statement"))], ...] = ()
    purpose: Annotated[Purpose | None, BeforeValidator(_bare("statement"))] = None
    desires: tuple[Annotated[Aim, BeforeValidator(_bare("description"))], ...] = ()
    goals: tuple[Annotated[Aim, BeforeValidator(_bare("description"))], ...] = ()
    self_concept: SelfConcept = SelfConcept()
    # A system prompt, to be sent exactly as written.
    prompt: str = ""
    # What a reply is checked against. An agent is never shown them.
    traits: Traits = ()

    @model_validator(mode="after")
    def _values_are_distinct(self) -> Self:
        names = [value_key(value.name) for value in self.values]
        if len(set(names)) < len(names):
            raise ValueError(f"the value '{max(names, key=names.count)}' is listed twice")
        for other in (other for value in self.values for other in value.conflicts_with):
            if value_key(other) not in names:
                raise ValueError(
                    f"conflicts_with names '{other}', which is not among the values.{suggestion(other, names)}"
                )
        return self

    @classmethod
    def load(cls, path: Path) -> "Profile":
        if path.suffix.lower() in (".txt", ".md"):
            return cls(name=path.stem, prompt=read_verbatim(path))
        return read_yaml(path, cls)

    @property
    def greeting(self) -> str:
        """What a card's character says before the first turn."""
        return ""


def value_key(name: str) -> str:
    """`Self-Direction`, `self direction` and `self_direction` are one value."""
    return "_".join(name.casefold().replace("-", " ").split())
