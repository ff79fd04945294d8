"""Checking a reply against a trait in code."""

from functools import lru_cache

import regex

from identity_eval.core.errors import CellError
from identity_eval.core.rating import Rating
from identity_eval.core.reply import Reply
from identity_eval.core.trait import Trait

_PATIENCE_SECONDS = 5
_LONGEST_QUOTE = 60
# Chinese and Japanese put no space between words, so each character stands for one.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W_][^\s\p{Han}\p{Hiragana}\p{Katakana}]*")

_compiled = lru_cache(regex.compile)

_KEPT = Rating(1, "")


def check_reply(trait: Trait, reply: Reply) -> Rating:
    """Return 1 if the reply's text keeps the trait, 0 with the reason if it breaks it, or None if it was lost.

    A reply that was cut off still breaks the trait if the part that arrived already does.
    """
    lost = reply.why_unscored
    if reason := _break_in(trait, reply.text, is_whole=lost is None):
        return Rating(0, reason)
    return Rating(None, lost) if lost else _KEPT


def _break_in(trait: Trait, text: str, is_whole: bool) -> str | None:
    """Say how the text breaks the trait. Patterns see the text as it was written."""
    found = _search(trait, trait.avoids, text) if trait.avoids and text.strip() else None
    # A text that is cut off at "Arr" might have gone on to "Arrange".
    if found and (is_whole or _search(trait, found.re.pattern, f"{text}a")):
        return f'says "{found[0][:_LONGEST_QUOTE]}"'
    if trait.matches and is_whole and not _search(trait, trait.matches, text):
        return f"lacks {trait.matches[:_LONGEST_QUOTE]}"
    if trait.max_words and (count := len(_WORD.findall(text))) > trait.max_words:
        return f"{count} words, over {trait.max_words}"
    return None


def _search(trait: Trait, pattern: str, text: str) -> regex.Match[str] | None:
    try:
        return _compiled(pattern).search(text, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise CellError(
            f"the pattern of the trait '{trait.name}' took over {_PATIENCE_SECONDS} s on one reply; "
            "simplify it, for example by removing a repeat inside a repeat"
        ) from None
