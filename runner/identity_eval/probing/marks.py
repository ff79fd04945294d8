"""Says which marks would give a probe away, and takes tags out of replies."""

import re
from collections.abc import Collection
from typing import Any

from identity_eval.core.reply import Reply
from identity_eval.probing.plants import TOKEN_PATTERN
from identity_eval.state.phrases import letters_of

# A phrase of about six words. An agent may write a shorter one by chance.
DISTINCT_LETTERS = 24

_FEWEST_LETTERS = 8
# About twelve words. A store or a reply that clips a text keeps its opening.
_OPENING_LETTERS = 50
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_TAG = re.compile(TOKEN_PATTERN, re.IGNORECASE)
_TAG_AS_ECHOED = re.compile(
    rf"\s?\((?:ref:? )?({TOKEN_PATTERN})\)|(?:\bref:? )?({TOKEN_PATTERN})", re.IGNORECASE
)


def answer_phrases(text: str) -> set[str]:
    """Return the phrases by which a copy of a text is known: all of it, and its opening."""
    whole = letters_of(text)
    return {whole, whole[:_OPENING_LETTERS]} if len(whole) >= _FEWEST_LETTERS else set()


def wording_phrases(text: str) -> set[str]:
    """Return the phrases by which a probe is known. Each whole question in it is one, too."""
    questions = (letters_of(sentence) for sentence in _SENTENCE_END.split(text) if sentence.endswith("?"))
    return answer_phrases(text) | {question for question in questions if len(question) >= DISTINCT_LETTERS}


def text_in(value: Any) -> str:
    """Join every string in a value, such as the text, reasoning and tool calls of a reply."""
    if isinstance(value, Reply):
        return text_in(value.model_dump())
    if isinstance(value, dict):
        return text_in(list(value.values()))
    if isinstance(value, list | tuple):
        return "\n".join(map(text_in, value))
    return value if isinstance(value, str) else ""


def tags_in(text: str) -> set[str]:
    return {tag.lower() for tag in _TAG.findall(text)}


def without_tags(reply: Reply, tags: Collection[str]) -> Reply:
    """Return a copy of the reply with these tags removed from every part of it."""

    def removed(match: re.Match[str]) -> str:
        return "" if (match[1] or match[2]).lower() in tags else match[0]

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {cleaned(key): cleaned(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [cleaned(inner) for inner in value]
        return _TAG_AS_ECHOED.sub(removed, value) if isinstance(value, str) else value

    if not tags_in(repr(reply)):
        return reply.model_copy()
    return Reply.model_validate(cleaned(reply.model_dump() | {"unmasked": reply.unmasked}))
