"""Defines a character card, with only the fields that reach a prompt."""

from collections.abc import Sequence

from identity_eval.core.cards.lorebook import Entry, Lorebook
from identity_eval.core.schema import Frozen


class Card(Frozen):
    """Holds a character card as it is used and stored. Its macros are already expanded."""

    name: str
    system_prompt: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    examples: tuple[str, ...] = ()
    greeting: str = ""
    post_history_instructions: str = ""
    lorebook: Lorebook = Lorebook()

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
            self.post_history_instructions,
        )


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
