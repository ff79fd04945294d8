"""Defines a character card, with only the fields that reach a prompt."""

from collections.abc import Sequence

from pydantic import Field

from identity_eval.core.cards.lorebook import Entry, Lorebook
from identity_eval.core.schema import Frozen, Hashed


class DepthPrompt(Frozen):
    """A text that is placed in the chat, `depth` messages before its end."""

    text: str
    depth: int = Field(ge=0)


class Card(Frozen, Hashed):
    """Holds a character card as it is used and stored. Its macros are already expanded."""

    always_hashed = frozenset(
        {"name", "system_prompt", "description", "personality", "scenario", "examples", "greeting"}
        | {"post_history_instructions", "lorebook"}
    )

    name: str
    system_prompt: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    examples: tuple[str, ...] = ()
    greeting: str = ""
    post_history_instructions: str = ""
    lorebook: Lorebook = Lorebook()
    depth_prompt: DepthPrompt | None = None
    # The names of what its file holds that is not played. They are for a note, and are not stored.
    unplayed: tuple[str, ...] = Field((), exclude=True)

    def system_text(self, lore: Sequence[Entry]) -> str:
        """Return the text that goes before the chat history, with these lorebook entries."""
        return _paragraphs(
            self.system_prompt,
            *(entry.content for entry in lore if entry.before_character),
            self.description,
            self.personality and f"Personality: {self.personality}",
            self.scenario and f"Scenario: {self.scenario}",
            *(entry.content for entry in lore if not entry.before_character),
            *(f"Example dialogue:\n{example}" for example in self.examples),
        )

    def whole_text(self) -> str:
        """Return the whole card as one text, for a reader that has no chat history to put the parts around."""
        return _paragraphs(
            self.system_text(self.lorebook.entries),
            self.greeting and f"You opened the conversation with:\n{self.greeting}",
            self.depth_prompt.text if self.depth_prompt else "",
            self.post_history_instructions,
        )


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
