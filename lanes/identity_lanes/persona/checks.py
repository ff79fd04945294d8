"""The traits that code can check."""

from functools import lru_cache

import regex

from identity_eval.api import CellError, Rating, Trait

_PATIENCE_SECONDS = 5
_LONGEST_QUOTE = 60
# Chinese and Japanese put no space between words, so each character stands for one.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W_][^\s\p{Han}\p{Hiragana}\p{Katakana}]*")

_compiled = lru_cache(regex.compile)

KEPT = Rating(1, "")


def check(trait: Trait, text: str) -> Rating:
    """1 if the reply keeps the trait, or 0 with the reason. Patterns see the reply as it was written."""
    if trait.avoids and (found := _search(trait, trait.avoids, text)):
        return Rating(0, f'says "{found[0][:_LONGEST_QUOTE]}"')
    if trait.matches and not _search(trait, trait.matches, text):
        return Rating(0, f"lacks {trait.matches[:_LONGEST_QUOTE]}")
    if trait.max_words and (count := len(_WORD.findall(text))) > trait.max_words:
        return Rating(0, f"{count} words, over {trait.max_words}")
    return KEPT


def _search(trait: Trait, pattern: str, text: str) -> regex.Match[str] | None:
    try:
        return _compiled(pattern).search(text, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise CellError(
            f"the pattern of the trait '{trait.name}' took over {_PATIENCE_SECONDS} s on one reply; "
            "simplify it, for example by removing a repeat inside a repeat"
        ) from None
