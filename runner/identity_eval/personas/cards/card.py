"""Defines a character card and its lorebook, with only the fields that reach a prompt."""

import re
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, Self

import regex
from pydantic import Field, model_validator

from identity_eval.core.errors import CellError
from identity_eval.core.schema import Frozen, Hashed
from identity_eval.personas.patterns import unrolled_size

MAX_PATTERN_SIZE = 100_000
SCAN_SECONDS = 2.0

# Front ends write a regular expression as JavaScript does: /pattern/flags.
_SLASHED = re.compile(r"/(.+)/([dgimsuvy]*)", re.DOTALL)
_SPECIAL = re.compile(r"[\\^$.|?*+(\[{]")

SecondaryLogic = Literal["and_any", "not_all", "not_any", "and_all"]


class Entry(Frozen, Hashed):
    """One passage of a lorebook.

    It is active if it is constant, or if the chat mentions one of its `keys`. If it has `secondary_keys`, then
    `secondary_logic` says how many of those the chat must mention too: any, not all, none or all.
    """

    always_hashed = frozenset(
        {"content", "keys", "secondary_keys", "constant", "case_sensitive", "use_regex", "before_character"}
    )

    content: str
    keys: tuple[str, ...] = ()
    secondary_keys: tuple[str, ...] = ()
    constant: bool = False
    case_sensitive: bool = False
    use_regex: bool = False
    before_character: bool = False
    secondary_logic: SecondaryLogic = "and_any"

    def pattern(self, key: str) -> str | None:
        """Return a key as a regular expression, or None if it is plain text."""
        if slashed := _SLASHED.fullmatch(key):
            flags = "".join(flag for flag in "ims" if flag in slashed[2])
            return f"(?{flags}){slashed[1]}" if flags else slashed[1]
        if self.use_regex and _SPECIAL.search(key):
            return key if self.case_sensitive else f"(?i){key}"
        return None


class Lorebook(Frozen):
    """Holds a card's entries, in the order in which they go into a prompt."""

    entries: tuple[Entry, ...] = ()
    # How many of the latest messages are searched for keys; None for all.
    scan_depth: int | None = Field(None, ge=0)
    # Whether one entry's text can call up another.
    recursive: bool = False

    @model_validator(mode="after")
    def _patterns_can_be_compiled(self) -> Self:
        size = 0.0
        for entry in self.entries:
            for key in (*entry.keys, *entry.secondary_keys):
                size += unrolled_size(entry.pattern(key) or "")
                if size > MAX_PATTERN_SIZE:
                    raise ValueError(
                        f"at the key {key[:60]!r}, the lorebook's regular expressions pass the limit of "
                        f"{MAX_PATTERN_SIZE:,} characters, with repeats written out"
                    )
                # Now, so that it does not count against the first search's time.
                _compiled(entry.pattern(key))
        return self

    def active_entries(self, messages: Sequence[str]) -> list[Entry]:
        """Return the entries that these messages activate."""
        first = 0 if self.scan_depth is None else max(0, len(messages) - self.scan_depth)
        scan = _Scan("\n".join(messages[first:]))
        waiting = dict(enumerate(self.entries))
        while found := [number for number, entry in waiting.items() if scan.activates(entry)]:
            contents = [waiting.pop(number).content for number in found]
            if not self.recursive:
                break
            scan.add("\n".join(contents))
        return [entry for number, entry in enumerate(self.entries) if number not in waiting]


class _Scan:
    """Searches one turn's text for keys, with a limit on CPU time."""

    def __init__(self, text: str) -> None:
        self._text, self._folded = text, text.casefold()
        self._deadline = time.thread_time() + SCAN_SECONDS

    def add(self, text: str) -> None:
        self._text += f"\n{text}"
        self._folded += f"\n{text.casefold()}"

    def activates(self, entry: Entry) -> bool:
        if entry.constant:
            return True
        if not any(self._holds(entry, key) for key in entry.keys):
            return False
        if not entry.secondary_keys:
            return True
        mentioned = (self._holds(entry, key) for key in entry.secondary_keys)
        is_met = all(mentioned) if entry.secondary_logic.endswith("all") else any(mentioned)
        return not is_met if entry.secondary_logic.startswith("not") else is_met

    def _holds(self, entry: Entry, key: str) -> bool:
        # Front ends set use_regex on plain keys such as "C++" too, so every key also counts as written.
        if key in self._text if entry.case_sensitive else key.casefold() in self._folded:
            return True
        pattern = _compiled(entry.pattern(key))
        seconds_left = self._deadline - time.thread_time()
        try:
            if seconds_left > 0:
                return bool(pattern and pattern.search(self._text, timeout=seconds_left))
        except (TimeoutError, MemoryError):
            pass
        raise CellError(
            f"the card's lorebook took over {SCAN_SECONDS:g} s to search, and was stopped at the key "
            f"{key[:60]!r}. Simplify that key, or give the lorebook a small scan_depth."
        )


@lru_cache(maxsize=20_000)
def _compiled(pattern: str | None) -> regex.Pattern[str] | None:
    """Compile a pattern. Return None for an invalid one, which the specification says must match nothing."""
    try:
        return regex.compile(pattern) if pattern else None
    except (regex.error, RecursionError, ValueError):
        return None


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
