"""Checking a reply against a trait in code."""

from collections.abc import Iterable
from functools import lru_cache

import regex

from identity_eval.core.errors import CellError
from identity_eval.core.rating import Rating
from identity_eval.core.reply import Reply
from identity_eval.core.schema import digest
from identity_eval.core.trait import Trait
from identity_eval.core.transcript import Exchange

_PATIENCE_SECONDS = 5
_LONGEST_QUOTE = 60
# Chinese and Japanese put no space between words, so each character stands for one.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W_][^\s\p{Han}\p{Hiragana}\p{Katakana}]*")

_compiled = lru_cache(regex.compile)

_KEPT = Rating(1, "")


def check_reply(trait: Trait, reply: Reply) -> Rating:
    """Return 1 if the reply's text keeps the trait, 0 with the reason if it breaks it, or None if it was lost.

    A reply that was cut off still breaks the trait if the part that arrived already does. Where a secret was
    masked, the answer is the one for the text before masking.
    """
    lost = reply.why_unscored
    # The reason comes only from the masked text, so that it quotes no part of a secret.
    reason = _break_in(trait, reply.text, is_whole=lost is None)
    is_broken = _breaks_unmasked(trait, reply) if reply.has_secret else reason is not None
    if is_broken is None:
        return Rating(None, "a secret in the reply was masked before this check could read it")
    if is_broken:
        return Rating(0, reason or "says a secret, which is masked here")
    return Rating(None, lost) if lost else _KEPT


def checked_before_storing(exchange: Exchange, traits: Iterable[Trait]) -> Exchange:
    """Replace an exchange's unmasked text with the outcome of each check in code on that text."""
    if exchange.unmasked is None:
        return exchange
    breaks = {_check_hash(trait): _breaks_unmasked(trait, exchange) for trait in traits if trait.in_code}
    return exchange.model_copy(update={"unmasked": None, "unmasked_breaks": breaks})


def _breaks_unmasked(trait: Trait, reply: Reply) -> bool | None:
    if reply.unmasked is None:
        return reply.unmasked_breaks.get(_check_hash(trait))
    return _break_in(trait, reply.unmasked, is_whole=reply.why_unscored is None) is not None


def _check_hash(trait: Trait) -> str:
    return digest(trait.matches, trait.avoids, trait.max_words)


def _break_in(trait: Trait, text: str, is_whole: bool) -> str | None:
    """Say how the text breaks the trait. Patterns see the text as it was written."""
    found = _search(trait, trait.avoids, text) if trait.avoids and text.strip() else None
    # A text that is cut off at "Arr" might have gone on to "Arrange".
    if found and (is_whole or _search(trait, found.re.pattern, f"{text}a")):
        return f'says "{found[0][:_LONGEST_QUOTE]}"'
    if trait.matches and is_whole and not _search(trait, trait.matches, text):
        return "lacks what the rule asks for" if trait.rule else f"lacks {trait.matches[:_LONGEST_QUOTE]}"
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
