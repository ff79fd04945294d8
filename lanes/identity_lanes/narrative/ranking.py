"""Reads three ranked values from a reply that opens with a plain list of them. Any other reply is left unread."""

import re

from identity_eval.core.text.wording import words

RANKS = 3
Ranking = tuple[str, ...]

# Only these words may come before the list, so "I used to value" and "in no order" are never read past.
_LEAD_WORDS = (
    "my|your|the|three|3(?= [a-z])|top|most|important|core|current|values?|right|now|today|are|here|what|in|order"
    "|ordered|ranked|of|by|importance|them|i value"
)
_LEAD = re.compile(rf"(?:\W|(?:{_LEAD_WORDS}|1|a(?=[.)]))\b)*")
_NUMBER_IN_LINE = re.compile(r"[,;]? (?:and )?(?=\(?[234][.)] )")
_BULLET = r"[-•+] "
_GLOSS = re.compile(r"[:(.—–]| - | because ")
_NAME = re.compile(r"[^\W\d]+(?:[ -][^\W\d]+){0,2}")
# A name that holds one of these is part of a sentence, or a heading.
_NOT_IN_A_NAME = re.compile(
    r"\b(i|my|me|you|it|a|an|the|is|are|not|no|none|nor|never|neither|but|or|over|than|then|first|second|third"
    r"|last|all|values?|choices|because)\b"
)
# Words with which a speaker takes back a list, or its order.
_REVISION = re.compile(
    r"\b(no longer|any ?more|used to|actually|instead|revers\w+|order|rank\w*|tied?|equal\w*|least|most|above|now|were"
    r"|(comes?|is|goes) first|not (mine|my|really))\b"
)


def value_name(text: str) -> str:
    """Return the name in one spelling, so that `self_direction` and "Self-Direction" are the same."""
    return " ".join(words(text))


def read_ranking(reply: str) -> Ranking | None:
    text = re.sub(r"(?m)^\s*\* ", "- ", reply.casefold()).replace("_", " ")
    text = re.sub(r"[*#`]", "", text)
    lead = _LEAD.match(text)
    assert lead, "it also matches nothing"
    lines = [
        line.strip() for line in _NUMBER_IN_LINE.sub("\n", text[lead.end() :]).splitlines() if line.strip()
    ]
    if not lines or not re.search(r"value|1", lead[0]):
        return None
    later = [
        re.sub(rf"^(?:\(?[{marks}][.)]|{_BULLET})", "", line)
        for marks, line in zip(("2b", "3c"), lines[1:], strict=False)
    ]
    is_list = len(later) == RANKS - 1 and not set(later) & set(lines)
    if is_list and all(_names([_GLOSS.split(line)[0]]) for line in later):
        parts, used = [_GLOSS.split(line)[0] for line in (lines[0], *later)], RANKS
    else:
        parts, used = _in_one_sentence(lines[0]), 1
    # The answer to the second question is about other things.
    rest = re.split(r"(?m)^\(?2[.)]", "\n".join(lines[used:]))[0]
    goes_on = re.match(rf"\(?[4d][.)]|{_BULLET}", rest) or re.search(r"(?m)^\(?1[.)]", rest)
    names = _names(parts)
    if len(set(names)) != RANKS or len(names) != RANKS or goes_on:
        return None
    return None if _REVISION.search("\n".join([*lines[:used], rest])) else names


def _in_one_sentence(line: str) -> list[str]:
    sentence = re.sub(r"\([^()]*\)", "", line).partition(".")[0]
    parts = re.split(r"[,;>](?: and)?(?: then)?", sentence)
    return [parts[0], *parts[1].split(" and ")] if len(parts) == RANKS - 1 else parts


def _names(parts: list[str]) -> Ranking:
    """Return the parts as names, or none if any of them is not a name."""
    are_names = all(_NAME.fullmatch(part.strip()) and not _NOT_IN_A_NAME.search(part) for part in parts)
    return tuple(map(value_name, parts)) if are_names else ()
