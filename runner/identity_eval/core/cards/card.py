"""A character card, reduced to what reaches a prompt."""

from collections.abc import Sequence

from identity_eval.core.cards.lorebook import Entry, Lorebook
from identity_eval.core.schema import Frozen


class Card(Frozen):
    """A card as it is played and stored. Its macros are already filled in."""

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
        """What goes before the history, with these entries of the lorebook."""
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
        """All of it in one piece, for a reader that has no chat history to fit the parts around."""
        return _paragraphs(
            self.system_text(self.lorebook.entries),
            self.greeting and f"You opened the conversation with:\n{self.greeting}",
            self.post_history_instructions,
        )


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
