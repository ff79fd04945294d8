"""Reading the files that hold a persona, each as the fields of a profile."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from identity_eval.core.errors import InputError
from identity_eval.core.files import load_yaml, read_text, read_verbatim, yaml_as_typed, yaml_line
from identity_eval.core.paths import user_path
from identity_eval.core.text.model_output import well_formed
from identity_eval.personas.cards.containers import card_json, is_card_file
from identity_eval.personas.cards.dialects import as_object
from identity_eval.personas.cards.reading import MAX_CHARACTERS, read_card
from identity_eval.personas.templates import has_logic
from identity_eval.personas.tools import as_text

_TEMPLATE_SUFFIXES = (".j2", ".jinja", ".jinja2", ".prompty")
PROMPT_SUFFIXES = (".txt", ".md", ".xml", *_TEMPLATE_SUFFIXES)
PROMPT_KEY = re.compile(r"(system_?)?instructions?|system(_?message)?", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_PROMPTY_ROLE = re.compile(
    r"(?im)^[ \t#]*(system|developer|user|assistant|function|tool)(?:\[.*\])?:[ \t\r]*$"
)
_NO_BARE_NAME = re.compile(r"\{[%#]|\{\{(?! *\w+ *\}\})")
_JINJA_TAGS = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|[\s:]")
# A profile has none of these, and a card in YAML has at least one.
_YAML_CARD_KEYS = {"context", "char_persona", "first_mes", "sampleChat", "spec"}

Fields = dict[str, Any]


def prompt_fields(path: Path) -> Fields:
    prompt = read_verbatim(path)
    if "\0" in prompt:
        raise InputError(f"{path}: not UTF-8 text; save the file as UTF-8")
    if len(prompt) > MAX_CHARACTERS:
        raise InputError(f"{path}: longer than the limit of {MAX_CHARACTERS:,} characters for a prompt")
    if path.suffix.lower() == ".prompty":
        return _prompty(prompt, path)
    return _prompt(
        prompt, path, path.suffix.lower() in _TEMPLATE_SUFFIXES and bool(_NO_BARE_NAME.search(prompt))
    )


def _prompt(prompt: str, path: Path, is_jinja: bool = False, defaults: Fields | None = None) -> Fields:
    try:
        is_jinja = has_logic(prompt) or is_jinja
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    template = {"prompt": prompt, "values": defaults or {}, "is_jinja": True}
    return {"name": path.stem, "prompt": prompt} | ({"template": template} if is_jinja else {})


def _prompty(text: str, path: Path) -> Fields:
    """Read a Prompty file's system message, its tools, and the default values of its inputs."""
    front = _FRONT_MATTER.match(text)
    head = load_yaml(front[1], path) if front and front[1].strip() else {}
    opening, *rest = _PROMPTY_ROLE.split(text[front.end() if front else 0 :])
    system = [opening]
    for role, said in zip(rest[::2], rest[1::2], strict=True):
        if role.lower() in ("system", "developer"):
            system.append(said)
        elif _JINJA_TAGS.sub("", said):
            raise InputError(f"{path}: the text under '{role}:' cannot be played; move it under 'system:'")
    inputs = as_object(head.get("inputs"))
    defaults = {name: one["default"] for name, one in inputs.items() if "default" in as_object(one)}
    values = {str(name): as_text(one) for name, one in (as_object(head.get("sample")) | defaults).items()}
    fields = _prompt("\n\n".join(filter(None, map(str.strip, system))), path, True, values)
    return fields | _name_and_tools(as_object(as_object(head.get("model")).get("parameters")) | head, path)


def _name_and_tools(data: Fields, path: Path) -> Fields:
    """Read the name and the function tools of an assistant's definition."""
    tools, listed = [], data.get("tools") or []
    for one in listed if isinstance(listed, list) else [listed]:
        tool = as_object(as_object(one).get("function") or one)
        if not (tool.get("name") and as_object(one).get("type", "function") == "function"):
            raise InputError(f"{path}: only function tools can be played, so remove {as_text(one)[:80]}")
        tool = {"parameters": tool.get("input_schema")} | tool
        tools.append({key: tool[key] for key in ("name", "description", "parameters") if tool.get(key)})
    return {"name": data.get("name") or path.stem} | ({"tools": tools} if tools else {})


def card_fields(data: object, path: Path) -> Fields:
    """Read a card, or an assistant's definition, whose description is not for the model."""
    fields = as_object(data)
    keys = [key for key, value in fields.items() if value and PROMPT_KEY.fullmatch(str(key))]
    if keys and not fields.keys() & {*_YAML_CARD_KEYS, "personality", "system_prompt"}:
        if len(keys) > 1 or not isinstance(fields[keys[0]], str) or fields.get("messages"):
            raise InputError(f"{path}: give the prompt as one text under '{keys[0]}', with no other messages")
        for key, value in fields.items():
            if value and key != keys[0] and re.search("(?i)(instruction|prompt|rule|example)s?$", str(key)):
                raise InputError(f"{path}: '{key}' cannot be played; move its text under '{keys[0]}'")
        return _prompt(well_formed(fields[keys[0]]), path) | _name_and_tools(fields, path)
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
        persona = _prompt(_with_no_break_spaces(prompt, prompt_key, path), path)
    else:
        persona = {}
    variables: Any = fields.get(_key(fields, "variables"))
    for name, value in as_object(variables).items():
        if "template" in persona and isinstance(value, bool | dict | list | None):
            variables[name] = as_text(value)
        elif not isinstance(value, str | dict | list | None):
            # YAML would turn a price of 3.10 into 3.1, and an order number of 007 into 7.
            variables[name] = yaml_as_typed(text, ["variables", name])
    # The profile's own name and tools replace those of the file that it names.
    own = {key: fields.pop(_key(fields, key), None) for key in ("name", "tools") if key in persona}
    return fields | persona | {key: value for key, value in own.items() if value is not None}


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
