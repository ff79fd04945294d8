"""An identity, as data, with the placeholders in its prompt or card filled in."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ValidationError, field_validator, model_validator

from identity_eval.core.errors import InputError
from identity_eval.core.files import load_yaml, read_text, validate_yaml
from identity_eval.core.schema import AnyCase, Authored, Hashed, Share, Text, explain_all, suggestion
from identity_eval.personas.cards.card import Card
from identity_eval.personas.cards.containers import card_json, is_card_file
from identity_eval.personas.files import (
    PROMPT_KEY,
    PROMPT_SUFFIXES,
    card_fields,
    profile_fields,
    prompt_fields,
    yaml_card,
)
from identity_eval.personas.templates import names_in, render
from identity_eval.personas.tools import PersonaTool
from identity_eval.personas.traits import TraitList

VARIABLE_NAME = r"[^\W\d][\w.-]*"

# After a dollar sign it belongs to a shell or a template that the prompt only quotes.
_PLACEHOLDER = re.compile(r"(?<![${])(?:\{\{ *(NAME) *\}\}|\{(NAME)\})".replace("NAME", VARIABLE_NAME))
_CARD_TEXTS = (
    "system_prompt",
    "description",
    "personality",
    "scenario",
    "greeting",
    "post_history_instructions",
)

Stance = Annotated[Literal["qualified", "direct", "neutral"], AnyCase]

_CARD_KEYS = {"spec", "data", "first_mes", "mes_example"}
_NAME_KEY = re.compile(r"""name["' ]*:""", re.IGNORECASE)


def placeholders(text: str) -> dict[str, str]:
    """Return each placeholder in the text as it is written there, by its name."""
    return {found[1] or found[2]: found[0] for found in _PLACEHOLDER.finditer(text)}


def fill(text: str, variables: Mapping[str, str]) -> str:
    """Replace `{name}` and `{{name}}` in one pass, so that a value is never filled in its turn."""
    return _PLACEHOLDER.sub(lambda found: variables.get(found[1] or found[2], found[0]), text)


def fill_card(card: Card, variables: Mapping[str, str]) -> Card:
    """Fill each text of the card that reaches a model."""
    entries = tuple(
        entry.model_copy(update={"content": fill(entry.content, variables)})
        for entry in card.lorebook.entries
    )
    inserted = card.depth_prompt
    return card.model_copy(
        update={
            **{name: fill(getattr(card, name), variables) for name in _CARD_TEXTS},
            "examples": tuple(fill(example, variables) for example in card.examples),
            "depth_prompt": inserted and inserted.model_copy(update={"text": fill(inserted.text, variables)}),
            "lorebook": card.lorebook.model_copy(update={"entries": entries}),
        }
    )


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


class Template(Authored):
    """A prompt or card as it was written, with the values that filled its placeholders."""

    prompt: str = ""
    card: Card | None = None
    values: dict[str, str]
    is_jinja: bool = False

    def filled(self, other_values: Mapping[str, str]) -> str:
        return (render if self.is_jinja else fill)(self.prompt, {**self.values, **other_values})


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
    card: Card | None = None
    # What a reply is checked against. An agent is never shown them.
    traits: TraitList = ()
    tools: tuple[PersonaTool, ...] = ()
    # Values for the placeholders in the prompt or card. `load` fills them in, and keeps here only the unused.
    variables: dict[str, str] = {}
    # Set by `load` where it filled any, so that a scenario can give them other values.
    template: Template | None = None

    @field_validator("tools")
    @classmethod
    def _tools_are_distinct(cls, tools: tuple[PersonaTool, ...]) -> tuple[PersonaTool, ...]:
        names = [tool.name for tool in tools]
        if len(set(names)) < len(names):
            raise ValueError(f"the tool '{max(names, key=names.count)}' is listed twice")
        return tools

    @field_validator("variables")
    @classmethod
    def _variables_are_names(cls, variables: dict[str, str]) -> dict[str, str]:
        for name in variables:
            if not re.fullmatch(VARIABLE_NAME, name):
                raise ValueError(f"'{name}' is not a name such as customer_name, with no braces or spaces")
        return variables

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
        """Reads a profile, a system prompt or a character card, by the file's suffix and content."""
        try:
            profile = cls._read(path)
        except ValidationError as error:
            raise InputError(f"{path}: {explain_all(error.errors())}") from None
        try:
            return profile._filled()
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def _read(cls, path: Path) -> "Profile":
        suffix = path.suffix.lower()
        is_card = is_card_file(path)
        if suffix in PROMPT_SUFFIXES and not is_card:
            return cls._if_structured(path) or cls.model_validate(prompt_fields(path))
        if is_card:
            try:
                data = card_json(path)
            except InputError:
                if profile := cls._if_structured(path):
                    return profile
                raise
            if suffix != ".json" or not cls._is_profile(data):
                return cls.model_validate(card_fields(data, path))
        elif (card := yaml_card(path)) and not cls._has_profile_keys(card):
            return cls.model_validate(card_fields(card, path))
        return validate_yaml(profile_fields(path), read_text(path), path, cls)

    def _filled(self) -> Self:
        """Return the profile with its variables filled in."""
        if self.template and self.template.is_jinja:
            values = self.template.values | self.variables
            prompt, names = render(self.prompt, values), names_in(self.prompt)
            template = Template(
                prompt=self.prompt, values={k: values[k] for k in values if k in names}, is_jinja=True
            )
            unused = {name: value for name, value in self.variables.items() if name not in names}
            return self.model_copy(update={"prompt": prompt, "variables": unused, "template": template})
        if not self.variables:
            return self
        placed = self.placeholders
        used = {name: value for name, value in self.variables.items() if name in placed}
        return self.with_variables(self.variables).model_copy(
            update={
                "variables": {name: value for name, value in self.variables.items() if name not in used},
                "template": Template(prompt=self.prompt, card=self.card, values=used) if used else None,
            }
        )

    @property
    def written_prompt(self) -> str:
        """The prompt as its author wrote it, with its placeholders."""
        return self.template.prompt if self.template else self.prompt

    def with_prompt(self, written: str) -> Self:
        """Return the profile with another prompt, whose placeholders get the same values."""
        template = self.template and self.template.model_copy(update={"prompt": written})
        prompt = template.filled({}) if template else written
        return self.model_copy(update={"prompt": prompt, "template": template})

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        """Return the profile with these values for its placeholders, in place of any that it gave them itself."""
        if not variables:
            return self
        prompt, card, values = self.prompt, self.card, dict(variables)
        if template := self.template:
            if template.is_jinja:
                return self.model_copy(update={"prompt": template.filled(values), "template": None})
            prompt, values = template.prompt, template.values | values
            if template.card and card == fill_card(template.card, template.values):
                card = template.card
        filled = {"prompt": fill(prompt, values), "card": card and fill_card(card, values), "template": None}
        return self.model_copy(update=filled)

    @classmethod
    def _if_structured(cls, path: Path) -> "Profile | None":
        """Return the file as a profile, or None if it is not one.

        A file with just a name and structured fields is a profile, whatever its suffix.
        """
        with suppress(InputError, ValidationError):
            text = read_text(path)
            # YAML is slow to parse, and most prompts and broken cards can be ruled out without it.
            if _NAME_KEY.search(text) and not any(f'"{key}":' in text for key in _CARD_KEYS):
                fields = load_yaml(text, path)
                if {str(key).strip().lower() for key in fields} <= cls.always_hashed:
                    return cls.model_validate(fields)
        return None

    @classmethod
    def _is_profile(cls, data: object) -> bool:
        """Say whether JSON is a profile and not a card.

        One with a profile's keys and a stray `description` is a faulty profile.
        """
        if not isinstance(data, dict):
            return False
        keys = {str(key).strip().lower() for key in data} - {"name"}
        # An assistant's definition has `tools` too.
        if any(map(PROMPT_KEY.fullmatch, keys)) and not keys & cls.model_fields.keys() - {"tools"}:
            return False
        return not keys & _CARD_KEYS and (not keys or cls._has_profile_keys(data))

    @classmethod
    def _has_profile_keys(cls, data: dict[str, Any]) -> bool:
        keys = {str(key).strip().lower() for key in data} - {"name"}
        return bool(keys & {*cls.model_fields, "prompt_path"})

    @property
    def greeting(self) -> str:
        """What a card's character says before the first turn."""
        return self.card.greeting if self.card else ""

    @property
    def placeholders(self) -> dict[str, str]:
        """Each placeholder in the prompt or card as it is written there, by its name."""
        return placeholders(f"{self.prompt}\n{self.card.whole_text() if self.card else ''}")

    @property
    def in_prose(self) -> bool:
        """Whether it has a prompt or a card."""
        return bool(self.prompt or self.card)


def value_key(name: str) -> str:
    """Return a value's name in one spelling, so that `Self-Direction` and `self direction` match."""
    return "_".join(name.casefold().replace("-", " ").split())
