"""Finds what a card holds that is not played, so that the run can name it."""

import re
from collections.abc import Collection, Iterator

from identity_eval.core.cards.dialects import Fields, as_object, is_blank, standard_entry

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
