"""Renames the fields of other front ends' cards to those of the card specification."""

from collections.abc import Mapping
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
