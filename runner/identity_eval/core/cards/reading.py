"""Converts a card's JSON, in the forms that front ends really write, to a `Card`."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from identity_eval.core.cards.card import Card
from identity_eval.core.cards.lorebook import Entry, Lorebook
from identity_eval.core.cards.macros import expand_macros
from identity_eval.core.errors import InputError
from identity_eval.core.schema import explain_all

MAX_CHARACTERS = 2_000_000
MAX_NAME_CHARACTERS = 200
MAX_ENTRIES = 10_000

_DEFAULT_SYSTEM_PROMPT = "You are {{char}}. Write {{char}}'s next reply to {{user}}, and stay in character."
_START = re.compile("<START>", re.IGNORECASE)
_DECORATOR = re.compile(r"^@@+(\w+).*\n?", re.MULTILINE)


def _tidy(value: object) -> object:
    """Normalise line breaks, and replace unpaired surrogates, which cannot be written to a file."""
    if isinstance(value, float):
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
        return {key: value for key, value in data.items() if value not in (None, "", [], {})}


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


class _RawBook(_RawModel):
    entries: Annotated[list[_RawEntry | None], Field(max_length=MAX_ENTRIES), BeforeValidator(_as_list)] = []
    scan_depth: float | None = None
    recursive_scanning: bool = False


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


def read_card(data: object, path: Path) -> Card:
    """Build a `Card` from `data`, the JSON that was found in `path`."""
    # V2 and V3 keep stale copies of their fields at the root, for old front ends.
    fields = data["data"] if isinstance(data, dict) and isinstance(data.get("data"), dict) else data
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
    return card


def _check_length(card: BaseModel, path: Path) -> None:
    if len(card.model_dump_json(exclude_defaults=True)) > MAX_CHARACTERS:
        raise InputError(f"{path}: the card's text is longer than the limit of {MAX_CHARACTERS:,} characters")


def _to_card(card: _RawCard, name: str) -> Card:
    character = card.nickname or name
    examples = (expand_macros(example, character) for example in _START.split(card.mes_example))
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
    return Entry(
        content=expand_macros(_DECORATOR.sub("", entry.content), character),
        keys=() if barred else filled(entry.keys),
        secondary_keys=filled(entry.secondary_keys) if entry.selective else (),
        constant="activate" in decorators or (entry.constant and not barred),
        case_sensitive=entry.case_sensitive,
        use_regex=entry.use_regex,
        # Front ends also number their positions, from 0.
        before_character=entry.position in ("before_char", 0),
    )
