"""A prompt as lines that can be left out."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from identity_eval.core.text.wording import words
from identity_eval.personas.profile import Profile, fill
from identity_eval.personas.traits import Trait
from identity_lanes.persona.prompt_parts import parts_behind

# A longer line is a paragraph, and so is any line of a prompt with few. Its sentences are taken one by one.
_LONGEST_LINE = 300
_FEWEST_LINES = 3
_AFTER_A_SENTENCE = re.compile(r"(?<=[^\d\s][.!?] )|(?<=\d\d[.!?] )|(?<=[。！？])")
# Jinja's statements and comments are never left out, or the template would not render.
LOGIC = re.compile(r"(\{%.*?%\}|\{#.*?#\})", re.DOTALL)


@dataclass(frozen=True)
class PromptLines:
    """A prompt as it was written, in pieces that join up to it exactly."""

    prompt: str
    # Those of its placeholders.
    values: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, persona: Profile) -> "PromptLines":
        return cls(persona.written_prompt, persona.template.values if persona.template else {})

    @cached_property
    def lines(self) -> list[str]:
        """The different lines that have words, in order and without the space around them."""
        return list(dict.fromkeys(piece.strip() for piece in self._pieces if words(LOGIC.sub("", piece))))

    def without(self, lines: Collection[str]) -> str:
        """Return the prompt with every copy of these lines left out."""
        return self.replacing(dict.fromkeys(lines, ""))

    def replacing(self, new: Mapping[str, str]) -> str:
        """Return the prompt with each of these lines replaced. An empty text removes the line."""
        pairs = ((piece, piece.strip()) for piece in self._pieces)
        return "".join(
            piece.replace(line, new.get(line, line)) for piece, line in pairs if new.get(line) != ""
        )

    def stating(self, trait: Trait) -> list[str]:
        """Return the lines that state the trait's own rule, which may have been drafted from the filled prompt."""
        filled = {fill(line, self.values): line for line in self.lines}
        return [filled[line] for line in parts_behind(trait, list(filled))]

    @cached_property
    def _pieces(self) -> list[str]:
        parts = LOGIC.split(self.prompt)
        lines = [
            line for one in parts for line in ([one] if LOGIC.match(one) else one.splitlines(keepends=True))
        ]
        is_short = sum(bool(line.strip()) for line in lines) < _FEWEST_LINES
        return [
            piece
            for line in lines
            for piece in (_sentences(line) if is_short or len(line) > _LONGEST_LINE else [line])
        ]


def _sentences(line: str) -> list[str]:
    """Split a line, and keep its line break apart, so that leaving out its last sentence joins no two lines."""
    if LOGIC.match(line):
        return [line]
    text = line.rstrip("\r\n")
    return [*_AFTER_A_SENTENCE.split(text), line[len(text) :]]
