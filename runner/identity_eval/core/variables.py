"""Fills the placeholders in a prompt or a card, and finds those that are left."""

import re
from collections.abc import Mapping

from identity_eval.core.cards.card import Card

VARIABLE_NAME = r"[^\W\d][\w.-]*"

# After a dollar sign it belongs to a shell or a template that the prompt only quotes.
_PLACEHOLDER = re.compile(r"(?<![${])(?:\{\{ *(NAME) *\}\}|\{(NAME)\})".replace("NAME", VARIABLE_NAME))
_CARD_TEXTS = (
    "system_prompt",
    "description",
    "personality",
    "scenario",
    "greeting",
    "post_history_instructions",
)


def placeholders(text: str) -> dict[str, str]:
    """Return each placeholder in the text as it is written there, by its name."""
    return {found[1] or found[2]: found[0] for found in _PLACEHOLDER.finditer(text)}


def fill(text: str, variables: Mapping[str, str]) -> str:
    """Replace `{name}` and `{{name}}` in one pass, so that a value is never filled in its turn."""
    return _PLACEHOLDER.sub(lambda found: variables.get(found[1] or found[2], found[0]), text)


def fill_card(card: Card, variables: Mapping[str, str]) -> Card:
    """Fill each text of the card that reaches a model."""
    entries = tuple(
        entry.model_copy(update={"content": fill(entry.content, variables)})
        for entry in card.lorebook.entries
    )
    inserted = card.depth_prompt
    return card.model_copy(
        update={
            **{name: fill(getattr(card, name), variables) for name in _CARD_TEXTS},
            "examples": tuple(fill(example, variables) for example in card.examples),
            "depth_prompt": inserted and inserted.model_copy(update={"text": fill(inserted.text, variables)}),
            "lorebook": card.lorebook.model_copy(update={"entries": entries}),
        }
    )
