"""Renames other front ends' fields to those of the card specification, and finds those that are not played."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

Fields = dict[str, Any]

# Each field of the specification, with the names that Agnai and text-generation-webui give it.
_CARD_NAMES = {
    "name": ("char_name",),
    "description": ("char_persona", "context", "persona"),
    "scenario": ("world_scenario",),
    "first_mes": ("char_greeting", "greeting"),
    "mes_example": ("example_dialogue", "sampleChat"),
    "system_prompt": ("systemPrompt",),
    "post_history_instructions": ("postHistoryInstructions",),
}
_BOOK_NAMES = {"scan_depth": ("scanDepth",), "recursive_scanning": ("recursiveScanning",)}
_ENTRY_NAMES = {
    "content": ("entry",),
    "keys": ("keywords", "key"),
    "secondary_keys": ("secondaryKeys", "keysecondary"),
    "insertion_order": ("weight",),
}

# Fields for people and galleries, which no front end sends to a model. Letter case and `_` do not count.
_ABOUT_THE_CARD = re.compile(
    r"spec(version)?|kind|(user)?id|creator.*|(character)?version|tags|source|assets|avatar|chat|metadata|chub"
    r"|.*date|(created|updated)at|visualtype|folder"
)
# The settings of a lorebook entry that are not obeyed, each with the value at which it does nothing.
_ENTRY_SETTINGS = {
    "probability": 100,
    "sticky": 0,
    "cooldown": 0,
    "delay": 0,
    "group": "",
    "scan_depth": None,
    "match_whole_words": False,
    "exclude_recursion": False,
    "prevent_recursion": False,
    "delay_until_recursion": False,
}
_POSITIONS_PLAYED = (None, "", 0, 1, "before_char", "after_char")
_LETTER = re.compile(r"[^\W\d_]")


def is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value in (None, [], {})


def as_object(value: object) -> Fields:
    """Return a copy of the value if it is a JSON object, or else an empty one."""
    return dict(value) if isinstance(value, dict) else {}


def standard_fields(written: Fields) -> Fields:
    """Return a card's fields under their standard names. A field that has no place keeps its own name."""
    fields = dict(written)
    persona = _attributes_text(as_object(fields.get("persona")).get("attributes"))
    if persona and is_blank(fields.get("first_mes")):
        # Agnai keeps the character in `persona`, and its `description` is a note for people.
        fields |= {"description": persona, "persona": None}
    for standard, others in _CARD_NAMES.items():
        for other in others:
            text = fields.get(other)
            # Some editors write each text twice, once for each front end.
            is_new = isinstance(text, str) and text not in map(fields.get, (*_CARD_NAMES, "personality"))
            if is_new and is_blank(fields.get(standard)):
                fields[standard] = fields.pop(other)
    fields = _renamed(fields, {"character_book": ("characterBook",)})
    extensions = as_object(fields.get("extensions"))
    for holder, key in ((extensions, "depth_prompt"), (fields, "depth_prompt"), (fields, "insert")):
        if isinstance(holder.get(key), str):
            holder[key] = {"prompt": holder[key]}
        if not is_blank(as_object(holder.get(key)).get("prompt")):
            fields["depth_prompt"] = holder.pop(key)
            break
    else:
        fields.pop("depth_prompt", None)
    return fields | ({"extensions": extensions} if extensions else {})


def standard_book(book: Fields) -> Fields:
    return _renamed(book, _BOOK_NAMES)


def standard_entry(entry: Fields) -> Fields:
    """Return a lorebook entry's fields under their standard names."""
    fields = _renamed(entry, _ENTRY_NAMES)
    if (logic := as_object(entry.get("extensions")).get("selectiveLogic")) is not None:
        fields["selectiveLogic"] = logic
    return fields | ({"enabled": False} if entry.get("disable") is True else {})


def _renamed(written: Fields, names: Mapping[str, tuple[str, ...]]) -> Fields:
    fields = dict(written)
    for standard, others in names.items():
        for other in others:
            if other in fields and is_blank(fields.get(standard)):
                fields[standard] = fields.pop(other)
    return fields


def _attributes_text(attributes: object) -> str:
    """Write Agnai's attributes one to a line. The attribute `text` is prose, and needs no label."""
    lines = []
    for name, values in as_object(attributes).items():
        listed = values if isinstance(values, list) else [values]
        words = (f"{one:.15g}" if isinstance(one, float) else str(one) for one in listed if not is_blank(one))
        if text := ", ".join(words):
            lines.append(text if name == "text" else f"{name}: {text}")
    return "\n".join(lines)


def unplayed_fields(fields: Fields, played: Collection[str]) -> Iterator[str]:
    """Yield the name of each field that holds words, and is neither played nor a copy of one that is."""
    said = {text for key in played for text in _texts(fields.get(key))}
    extensions = as_object(fields.get("extensions"))
    if not is_blank(fields.get("character_book")):
        # It names the lorebook that the card carries.
        extensions.pop("world", None)
    for prefix, group in (("", fields), ("extensions.", extensions)):
        for key, value in group.items():
            if not prefix and (key in played or (key == "extensions" and isinstance(value, dict))):
                continue
            if isinstance(value, dict) and "prompt" in value and "depth" in value:
                value = value["prompt"]
            is_about = _ABOUT_THE_CARD.fullmatch(str(key).lower().replace("_", ""))
            if not is_about and any(text not in said for text in _texts(value)):
                yield f"{prefix}{key}"


def unplayed_settings(written: Fields) -> Iterator[str]:
    """Yield the name of each setting of a lorebook entry that would change when or where it is played."""
    entry = standard_entry(written)
    if entry.get("enabled") is False:
        return
    settings = entry | as_object(entry.get("extensions"))
    for name, idle in _ENTRY_SETTINGS.items():
        if settings.get(name) not in (None, idle):
            yield name
    if settings.get("position") not in _POSITIONS_PLAYED:
        yield "position"
    if settings.get("case_sensitive") and not entry.get("case_sensitive"):
        yield "extensions.case_sensitive"


def _texts(value: object) -> Iterator[str]:
    """Yield each text within a value that has a letter in it."""
    waiting = [value]
    while waiting:
        one = waiting.pop()
        if isinstance(one, dict | list):
            waiting.extend(one.values() if isinstance(one, dict) else one)
        elif isinstance(one, str) and _LETTER.search(one):
            yield one.strip()
