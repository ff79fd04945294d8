"""Renders a prompt that is a Jinja template, in Jinja's sandbox. Logic of any other kind is refused."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from jinja2 import StrictUndefined, meta
from jinja2.sandbox import SandboxedEnvironment

from identity_eval.core.errors import InputError
from identity_eval.personas.cards.reading import MAX_CHARACTERS

# A prompt may quote a template's syntax in Markdown's code.
_QUOTED = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_JINJA = re.compile(
    r"\{%[-+]? *[a-z]|\{#[^{}]*\s[^{}]*#\}|(?<!\$)\{\{-? *[\w.'\"]+ *(\| *\w|[(\[~]| (if|or) )"
)
# Handlebars, Mustache and Go.
_OTHER_LOGIC = re.compile(r"\{\{[~-]? *([#^>!/] *[\w-]|(if|range|with) [.$])[^{}]*\}\}")


class _Decimal(float):
    """A number that is printed as it was typed, such as 3.10."""

    def __init__(self, typed: str) -> None:
        self._typed = typed

    def __str__(self) -> str:
        return self._typed


def has_logic(prompt: str) -> bool:
    """Say whether a prompt has Jinja's logic. Raise `InputError` if it has that of another language."""
    prose = _QUOTED.sub("", prompt)
    if found := _OTHER_LOGIC.search(prose):
        raise InputError(
            f"{found[0][:60]} is not Jinja, so it cannot be rendered; give the prompt as it is sent"
        )
    return bool(_JINJA.search(prose))


def names_in(template: str) -> set[str]:
    """Return the variables that a template uses. Call it only on one that renders."""
    return meta.find_undeclared_variables(SandboxedEnvironment().parse(template))


def render(template: str, variables: Mapping[str, str]) -> str:
    pieces, size = [], 0
    try:
        compiled = SandboxedEnvironment(undefined=StrictUndefined).from_string(template)
        for piece in compiled.generate({name: _value(text) for name, text in variables.items()}):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_CHARACTERS:
                raise ValueError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
    # A template is a program, and may raise anything.
    except Exception as error:
        line = f", line {number}" if (number := getattr(error, "lineno", None)) else ""
        raise InputError(
            f"the template cannot be rendered{line}: {str(error)[:200]}. Its values come from `variables` in a "
            "profile, and it cannot include other files"
        ) from None
    return "".join(pieces)


def _value(text: str) -> object:
    """Variables are stored as text, in which "false" would be true."""
    with suppress(ValueError, RecursionError):
        return json.loads(text.lower() if text in ("True", "False") else text, parse_float=_Decimal)
    return text
