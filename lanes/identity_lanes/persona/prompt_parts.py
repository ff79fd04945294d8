"""A persona's text as parts, and which of those parts its traits cover."""

import re
from collections.abc import Sequence

from identity_eval.core.text.formatting import listed
from identity_eval.core.text.wording import excerpt, prefixes, words
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.personas.traits import Trait

_BETWEEN_PARTS = re.compile(r"(?<=[^\d\s][.!?;])\s+|(?<=\d\d[.!?;])\s+|(?<=[。！？])|\n")
_AN_ORDER = re.compile(r"[\W\d]*(?:you )?(?:must|never|always|do not|don['’]t) .*[^:]$", re.IGNORECASE)
# One word is found in almost any text.
_FEWEST_WORDS = 2
_MOST_LISTED = 20
_LONGEST_QUOTE = 100


def parts_of(persona: Profile) -> list[str]:
    """Return the persona's different lines and sentences, in order."""
    parts = (part.strip() for part in _BETWEEN_PARTS.split(profile_text(persona)))
    return list(dict.fromkeys(part for part in parts if len(words(part)) >= _FEWEST_WORDS))


def is_an_order(part: str) -> bool:
    """Say whether an English sentence is plainly a rule, and no mere fact."""
    return bool(_AN_ORDER.match(part))


def rests_on(source: str, text: str) -> bool:
    """Say whether the text has these words in this order. Letter case and punctuation do not count."""
    quoted = words(source)
    return len(quoted) >= _FEWEST_WORDS and f" {' '.join(quoted)} " in f" {' '.join(words(text))} "


def closest_part(text: str, parts: Sequence[str]) -> str | None:
    """Return the part that has the most of the text's words, if it has at least half of them."""
    wanted, own = _stems(text), set(words(text))
    # Short words, such as "AI", decide between parts that are otherwise alike.
    best = max(parts, key=lambda part: (len(wanted & _stems(part)), len(own & set(words(part)))), default="")
    return best if wanted and 2 * len(wanted & _stems(best)) >= len(wanted) else None


def described(persona: Profile) -> str:
    """Return the whole persona and its tools, as the writer sees them."""
    tools = (
        f"Tool {tool.name}({', '.join(tool.parameters.get('properties', ()))}): {tool.description}"
        for tool in persona.tools
    )
    return "\n".join([profile_text(persona), *tools])


def coverage_note(persona: Profile) -> tuple[str, ...]:
    """Return a note that lists the parts of a prompt or card that no trait covers."""
    parts = parts_of(persona) if persona.in_prose else []
    covered = {part for trait in persona.traits for part in parts_behind(trait, parts)}
    left = [f'"{excerpt(part, _LONGEST_QUOTE)}"' for part in parts if part not in covered]
    return (f"No trait covers these parts of '{persona.name}': {listed(left, _MOST_LISTED)}",) if left else ()


def parts_behind(trait: Trait, parts: Sequence[str]) -> list[str]:
    """Return the parts that state the trait's rule. For one that names no source, it is the part most like it."""
    if trait.source:
        return [part for part in parts if rests_on(trait.source, part) or rests_on(part, trait.source)]
    return [part] if (part := closest_part(trait.rule or str(trait.name), parts)) else []


def _stems(text: str) -> set[str]:
    # Short words say little of what a text is about.
    return prefixes(text, letters=4, shortest=4) or set(words(text))
