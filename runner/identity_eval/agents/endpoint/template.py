"""Fills the `{{placeholders}}` in a request. A template is data, and what is filled in is never read again."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

MESSAGE, MESSAGES, SYSTEM = "message", "messages", "system"
SESSION, CONVERSATION, UUID = "session", "conversation", "uuid"
# What comes before the name of an environment variable.
ENV = "env."
MAX_DEPTH = 32

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")


def placeholders_in(template: object, depth: int = 0) -> Iterator[str]:
    """Yield the name of each placeholder in the template's values."""
    if depth > MAX_DEPTH:
        raise ValueError(f"a request is nested more deeply than the limit of {MAX_DEPTH} levels")
    if isinstance(template, str):
        yield from _PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from placeholders_in(part, depth + 1)


def filled(template: Any, values: Mapping[str, Any]) -> Any:
    """Return the template with its placeholders filled in.

    A placeholder that stands alone keeps its value's type. If that value is None, its key is left out.
    """
    if isinstance(template, str):
        if alone := _PLACEHOLDER.fullmatch(template):
            return values[alone[1]]
        return _PLACEHOLDER.sub(lambda found: _as_text(values[found[1]]), template)
    if isinstance(template, list):
        return [filled(part, values) for part in template]
    if isinstance(template, dict):
        parts = {key: filled(part, values) for key, part in template.items()}
        return {key: part for key, part in parts.items() if part is not None or template[key] is None}
    return template


def filled_url(template: str, values: Mapping[str, Any]) -> str:
    """Return the URL with its placeholders filled in, each escaped so that it stays one value."""
    return _PLACEHOLDER.sub(lambda found: quote(_as_text(values[found[1]]), safe=""), template)


def is_alone(template: object, name: str) -> bool:
    """Say whether the placeholder is a whole value wherever the template has it."""
    if isinstance(template, dict | list):
        return all(
            is_alone(one, name) for one in (template.values() if isinstance(template, dict) else template)
        )
    return name not in placeholders_in(template) or bool(_PLACEHOLDER.fullmatch(str(template)))


def _as_text(value: object) -> str:
    return "" if value is None else str(value)
