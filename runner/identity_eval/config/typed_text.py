"""Names that look like numbers. Read as one, 3.10 would become 3.1, and 007 would become 7."""

import re
from typing import Any

from identity_eval.core.files import yaml_as_typed
from identity_eval.models.roles import ROLES

_PLACES = (*((role, "name") for role in ROLES), ("arm", "model"), ("arm", "version"), ("arm", "switch_to"))

TEXT_KEYS = (*(".".join(place) for place in _PLACES), "embedding.name", "switch_to.name")
NUMBER = re.compile(r" *[-+]?\.?\d[\d._]*(?:[eE][-+]?\d+)? *")


def misread_numbers(
    text: str, document: dict[str, Any], group: str | None = None
) -> dict[tuple[str, str], str]:
    """Return each name that YAML changed, as it was typed.

    A file of one `group` has that group's keys at its top.
    """
    misread = {}
    for parent, key in _PLACES:
        node = document if parent == group else document.get(parent)
        value = node.get(key) if isinstance(node, dict) else None
        if isinstance(value, int | float):
            typed = yaml_as_typed(text, [key] if parent == group else [parent, key])
            if NUMBER.fullmatch(typed) and typed != str(value):
                misread[parent, key] = typed
    return misread
