"""Reading the files that hold a persona, each as the fields of a profile."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from identity_eval.core.errors import InputError
from identity_eval.core.files import load_yaml, read_text, read_verbatim, yaml_as_typed, yaml_line
from identity_eval.core.paths import user_path
from identity_eval.personas.cards.containers import card_json, is_card_file
from identity_eval.personas.cards.reading import MAX_CHARACTERS, read_card

PROMPT_SUFFIXES = (".txt", ".md")
# A profile has none of these, and a card in YAML has at least one.
_YAML_CARD_KEYS = {"context", "char_persona", "first_mes", "sampleChat", "spec"}

Fields = dict[str, Any]


def prompt_fields(path: Path) -> Fields:
    prompt = read_verbatim(path)
    if "\0" in prompt:
        raise InputError(f"{path}: not UTF-8 text; save the file as UTF-8")
    if len(prompt) > MAX_CHARACTERS:
        raise InputError(f"{path}: longer than the limit of {MAX_CHARACTERS:,} characters for a prompt")
    return {"name": path.stem, "prompt": prompt}


def card_fields(data: object, path: Path) -> Fields:
    card = read_card(data, path)
    return {"name": card.name, "card": card}


def yaml_card(path: Path) -> Fields | None:
    """Return the content of a YAML file if it has a card's keys, as text-generation-webui's files do."""
    fields = load_yaml(read_text(path), path)
    return fields if fields.keys() & _YAML_CARD_KEYS else None


def profile_fields(path: Path) -> Fields:
    """Return a profile's fields. What `prompt_path` names is read in, so that a profile holds its whole persona."""
    text = read_text(path)
    fields = load_yaml(text, path)
    if isinstance(variables := fields.get(_key(fields, "variables")), dict):
        # YAML would turn a price of 3.10 into 3.1, and an order number of 007 into 7.
        for name, value in variables.items():
            if not isinstance(value, str | dict | list | None):
                variables[name] = yaml_as_typed(text, ["variables", name])
    prompt_key, path_key = _key(fields, "prompt"), _key(fields, "prompt_path")
    prompt, named = fields.get(prompt_key), fields.pop(path_key, None)
    if named is not None:
        try:
            if prompt is not None:
                raise InputError("give prompt or prompt_path, not both")
            fields.pop(prompt_key, None)
            persona = _named_file(named, path.parent)
        except InputError as error:
            raise InputError(
                f"{path}, line {yaml_line(text, ['prompt_path'])}: prompt_path: {error}"
            ) from None
    elif isinstance(prompt, str):
        del fields[prompt_key]
        persona = {"name": path.stem, "prompt": _with_no_break_spaces(prompt, prompt_key, path)}
    else:
        return fields
    own_name = fields.pop(_key(fields, "name"), None)
    return fields | persona | ({} if own_name is None else {"name": own_name})


def _key(fields: Fields, name: str) -> str:
    """Return the key as the file spells it."""
    return next((key for key in fields if str(key).strip().lower() == name), name)


def _named_file(named: object, folder: Path) -> Fields:
    if not isinstance(named, str) or not named.strip() or "\0" in named:
        raise InputError("give the path of a prompt or a card")
    path = folder / user_path(named)
    if path.suffix.lower() in (".yaml", ".yml"):
        if path.is_file() and (card := yaml_card(path)):
            return card_fields(card, path)
        raise InputError(f"{path} is a profile; name a prompt or a card")
    return card_fields(card_json(path), path) if is_card_file(path) else prompt_fields(path)


def _with_no_break_spaces(prompt: str, key: str, path: Path) -> str:
    """Restore a prompt's no-break spaces.

    Profiles are read with plain spaces in their place. A prompt gets them back, unless they indent it.
    """
    text = read_verbatim(path)
    if "\u00a0" in text:
        with suppress(InputError):
            written = load_yaml(text, path).get(key)
            if isinstance(written, str) and written.split() == prompt.split():
                return written
    return prompt
