"""Converts a card's JSON, in the forms that front ends really write, to a `Card` with its macros expanded."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from identity_eval.core.errors import InputError
from identity_eval.core.schema import derive_seed, explain_all
from identity_eval.personas.cards.card import Card, DepthPrompt, Entry, Lorebook, SecondaryLogic
from identity_eval.personas.cards.dialects import (
    Fields,
    as_object,
    standard_book,
    standard_entry,
    standard_fields,
    unplayed_fields,
    unplayed_settings,
)

USER_NAME = "User"

_DEEPEST_NESTING = 8
_NAME = re.compile(r"\{\{\s*(char|user)\s*\}\}|<(bot|char|user)>", re.IGNORECASE)
_ORIGINAL = re.compile(r"\{\{\s*original\s*\}\}", re.IGNORECASE)
# Holds no other macro, so that the innermost is filled in first.
_INNERMOST = re.compile(r"\{\{((?:[^{}]++|\{(?!\{)|\}(?!\}))*+)\}\}")
_CALL = re.compile(r"\s*(\w+)\s*[: ](.*)", re.DOTALL)
_DICE = re.compile(r"(?:(\d{0,2})d)?([1-9]\d{0,8})([+-]\d{1,9})?", re.IGNORECASE)

MAX_CHARACTERS = 2_000_000
MAX_NAME_CHARACTERS = 200
MAX_ENTRIES = 10_000

_DEFAULT_SYSTEM_PROMPT = "You are {{char}}. Write {{char}}'s next reply to {{user}}, and stay in character."
_START = re.compile("<START>", re.IGNORECASE)
_DECORATOR = re.compile(r"^@@+(\w+).*\n?", re.MULTILINE)
_DECORATORS_OBEYED = ("activate", "dont_activate")
# By the number that front ends write in `selectiveLogic`.
_LOGICS: dict[object, SecondaryLogic] = {0: "and_any", 1: "not_all", 2: "not_any", 3: "and_all"}


def expand_macros(text: str, character: str, original: str = "") -> str:
    """Expand the macros in the text, and leave unknown ones as they are.

    Random choices are seeded by the text, so a card always gives the same result.
    """
    chance = random.Random(derive_seed(0, text))
    text = _ORIGINAL.sub(lambda _: original, text)
    text = _NAME.sub(lambda name: USER_NAME if "user" in name[0].lower() else character, text)
    for _ in range(_DEEPEST_NESTING):
        before, text = text, _INNERMOST.sub(lambda macro: _value(macro, chance), text)
        if text == before:
            break
    return text.strip()


def _value(macro: re.Match[str], chance: random.Random) -> str:
    if macro[1].lstrip().startswith("//"):
        return ""
    call = _CALL.fullmatch(macro[1])
    name, argument = (call[1].lower(), call[2]) if call else ("", "")
    if name in ("comment", "hidden_key"):
        return ""
    if name in ("random", "pick"):
        return chance.choice(_options(argument))
    if name == "reverse":
        return argument[::-1]
    if name == "roll" and (dice := _DICE.fullmatch(argument.strip(": "))):
        count, sides, bonus = int(dice[1] or 1), int(dice[2]), int(dice[3] or 0)
        return str(sum(chance.choices(range(1, sides + 1), k=count)) + bonus)
    return macro[0]


def _options(argument: str) -> list[str]:
    """Split a list of options that is written as `a,b\\,c` or, in some front ends, as `:a::b,c`."""
    listed = argument.removeprefix(":")
    options = listed.split("::") if "::" in listed else re.split(r"(?<!\\),", listed)
    return [option.replace("\\,", ",").strip() for option in options]


def _tidy(value: object) -> object:
    """Normalise line breaks, and replace unpaired surrogates, which cannot be written to a file."""
    if isinstance(value, float) or type(value) is int:
        return f"{value:.15g}"
    if isinstance(value, str):
        return re.sub("[\ud800-\udfff]", "\ufffd", value).replace("\r\n", "\n").strip()
    return value


def _as_list(value: object) -> object:
    if isinstance(value, dict):
        return list(value.values())
    return value.split(",") if isinstance(value, str) else value


_Text = Annotated[str, BeforeValidator(_tidy)]


_Name = Annotated[_Text, Field(max_length=MAX_NAME_CHARACTERS)]


_Keys = Annotated[list[_Text | None], BeforeValidator(_as_list)]


class _RawModel(BaseModel):
    """A base model for a card's raw JSON.

    Any key may be missing, null or empty, and unknown keys are ignored.
    """

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("expected a JSON object")
        return {key: value for key, value in cls._standard(data).items() if value not in (None, "", [], {})}

    @classmethod
    def _standard(cls, fields: Fields) -> Fields:
        """Return the fields under their standard names."""
        return fields


class _RawEntry(_RawModel):
    content: _Text = ""
    keys: _Keys = []
    secondary_keys: _Keys = []
    selective: bool = False
    enabled: bool = True
    constant: bool = False
    case_sensitive: bool = False
    use_regex: bool = False
    insertion_order: float = 0
    position: Any = None
    logic: Any = Field(0, alias="selectiveLogic")

    @classmethod
    def _standard(cls, fields: Fields) -> Fields:
        return standard_entry(fields)

    @property
    def secondary_logic(self) -> SecondaryLogic | None:
        """The meaning of `selectiveLogic`, or None if it is unknown."""
        logic = self.logic
        if isinstance(logic, str):
            logic = {"0": 0, "1": 1, "2": 2, "3": 3}.get(logic.strip())
        return _LOGICS.get(logic) if isinstance(logic, int | float) else None


class _RawBook(_RawModel):
    entries: Annotated[list[_RawEntry | None], Field(max_length=MAX_ENTRIES), BeforeValidator(_as_list)] = []
    scan_depth: float | None = None
    recursive_scanning: bool = False

    @classmethod
    def _standard(cls, fields: Fields) -> Fields:
        return standard_book(fields)


class _RawDepthPrompt(_RawModel):
    prompt: _Text = ""
    depth: float = 4
    role: Any = None


class _RawCard(_RawModel):
    name: _Name = ""
    nickname: _Name = ""
    description: _Text = ""
    personality: _Text = ""
    scenario: _Text = ""
    first_mes: _Text = ""
    mes_example: _Text = ""
    system_prompt: _Text = ""
    post_history_instructions: _Text = ""
    character_book: _RawBook = _RawBook()
    depth_prompt: _RawDepthPrompt = _RawDepthPrompt()


def read_card(data: object, path: Path) -> Card:
    """Build a `Card` from `data`, the JSON that was found in `path`."""
    # V2 and V3 keep stale copies of their fields at the root, for old front ends.
    fields = data["data"] if isinstance(data, dict) and isinstance(data.get("data"), dict) else data
    if isinstance(fields, dict):
        fields = standard_fields(fields)
    try:
        written = _RawCard.model_validate(fields)
        if not written.model_fields_set - {"name", "nickname"}:
            raise InputError(
                f"{path}: this card has no description, nor anything else that makes a character"
            )
        # Before its macros are filled in, to bound that work, and after, since a name can be long.
        _check_length(written, path)
        card = _to_card(written, written.name or path.stem)
    except ValidationError as error:
        raise InputError(f"{path}: not a usable character card: {explain_all(error.errors())}") from None
    _check_length(card, path)
    unplayed = _unplayed(as_object(data), as_object(fields), written)
    return card.model_copy(update={"unplayed": tuple(dict.fromkeys(unplayed))})


def _unplayed(root: Fields, fields: Fields, card: _RawCard) -> Iterator[str]:
    """Yield the name of each thing of substance in the card's file that is not played as it is written."""
    beside = standard_fields(root) if isinstance(root.get("data"), dict) else {}
    beside = {key: value for key, value in beside.items() if key not in ("data", *_RawCard.model_fields)}
    yield from unplayed_fields(beside | fields, _RawCard.model_fields)
    if card.depth_prompt.role in ("assistant", 2):
        yield "depth_prompt's role"
    book = as_object(fields.get("character_book"))
    yield from (
        f"the lorebook's {name}" for name in unplayed_fields(book, ("name", "description", "entries"))
    )
    entries = _as_list(book.get("entries"))
    for written in entries if isinstance(entries, list) else ():
        yield from (f"a lorebook entry's {name}" for name in unplayed_settings(as_object(written)))
    for entry in (entry for entry in card.character_book.entries if entry and entry.enabled):
        decorators = _DECORATOR.findall(entry.content)
        yield from (f"a lorebook entry's @@{name}" for name in decorators if name not in _DECORATORS_OBEYED)
        if entry.secondary_logic is None:
            yield "a lorebook entry's selectiveLogic"
        if entry.content and not (any(entry.keys) or entry.constant or "activate" in decorators):
            yield "a lorebook entry with no keys"
        if any(entry.keys) and not entry.content:
            yield "a lorebook entry with no content"


def _check_length(card: BaseModel, path: Path) -> None:
    if len(card.model_dump_json(exclude_defaults=True)) > MAX_CHARACTERS:
        raise InputError(f"{path}: the card's text is longer than the limit of {MAX_CHARACTERS:,} characters")


def _to_card(card: _RawCard, name: str) -> Card:
    character = card.nickname or name
    examples = (expand_macros(example, character) for example in _START.split(card.mes_example))
    inserted = expand_macros(card.depth_prompt.prompt, character)
    depth = max(0, int(card.depth_prompt.depth))
    return Card(
        name=name,
        system_prompt=expand_macros(
            card.system_prompt or _DEFAULT_SYSTEM_PROMPT, character, _DEFAULT_SYSTEM_PROMPT
        ),
        description=expand_macros(card.description, character),
        personality=expand_macros(card.personality, character),
        scenario=expand_macros(card.scenario, character),
        examples=tuple(filter(None, examples)),
        greeting=expand_macros(card.first_mes, character),
        post_history_instructions=expand_macros(card.post_history_instructions, character),
        lorebook=_lorebook(card.character_book, character),
        depth_prompt=DepthPrompt(text=inserted, depth=depth) if inserted else None,
    )


def _lorebook(book: _RawBook, character: str) -> Lorebook:
    """Build the lorebook, with only the entries that can ever enter a prompt."""
    in_order = sorted(filter(None, book.entries), key=lambda entry: entry.insertion_order)
    entries = (_entry(entry, character) for entry in in_order if entry.enabled)
    depth = book.scan_depth
    return Lorebook(
        entries=tuple(entry for entry in entries if entry.content and (entry.constant or entry.keys)),
        scan_depth=None if depth is None or depth < 0 else int(depth),
        recursive=book.recursive_scanning,
    )


def _entry(entry: _RawEntry, character: str) -> Entry:
    def filled(keys: list[str | None]) -> tuple[str, ...]:
        return tuple(filter(None, (expand_macros(key, character) for key in keys if key)))

    decorators = _DECORATOR.findall(entry.content)
    barred = "dont_activate" in decorators
    secondary_keys = filled(entry.secondary_keys) if entry.selective else ()
    # Where the logic can change nothing, it is left out of the card's hash.
    logic = entry.secondary_logic if secondary_keys and not entry.constant else None
    return Entry(
        content=expand_macros(_DECORATOR.sub("", entry.content), character),
        keys=() if barred else filled(entry.keys),
        secondary_keys=secondary_keys,
        secondary_logic=logic or "and_any",
        constant="activate" in decorators or (entry.constant and not barred),
        case_sensitive=entry.case_sensitive,
        use_regex=entry.use_regex,
        # Front ends also number their positions, from 0.
        before_character=entry.position in ("before_char", 0),
    )
