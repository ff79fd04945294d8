"""Finds the answer and the confidence in a reply, which may be JSON, labelled lines or prose."""

import re
from dataclasses import dataclass

from identity_eval.api import json_objects, tokens

MOST_CHARACTERS = 20_000

# "Answer: no", a table's row, or a sentence that opens "The answer is no".
_LABELLED = re.compile(
    r"(?:\banswer[\"']?\s{0,3}[:=|]|(?:^|[.!-] )(?:the|my) [\"']?answer[\"']? is\b:?)\s{0,3}(.+)",
    re.IGNORECASE | re.MULTILINE,
)
_AMOUNT = r"(?<![\d.])(-?\d{1,9}(?:\.\d{1,9})?) ?(%|percent|/100)?"
_CONFIDENCE = re.compile(
    rf"(?:\b(?:the|my) )?[\"']?confidence(?: level)?[\"']?[\s:=|\"']{{0,5}}(?:is:? |of )?{_AMOUNT}"
    rf"|{_AMOUNT}(?<=[%t])(?: confident| confidence| sure|(?!\s?\w))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Fields:
    """Holds a reply's answer and confidence.

    If no part is `labelled` as the answer, `answer` is the whole reply without its confidence.
    """

    answer: str
    confidence: float | None
    labelled: bool


def plain(text: str) -> str:
    """Return the text as lower-case words, with " . " between sentences and " , " between clauses."""
    return " ".join(tokens(text)).casefold()


def split(text: str) -> Fields | None:
    """Split a reply into its answer and confidence.

    Return None if it is too long, or has two different answer fields.
    """
    if len(text) > MOST_CHARACTERS:
        return None
    objects = [{key.strip().lower(): value for key, value in found.items()} for found in json_objects(text)]
    if not objects:
        return _from_lines(text.replace("*", ""))
    given = [found for found in objects if "answer" in found]
    if not given or any(found != given[0] for found in given):
        return None
    value = given[0]["answer"]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # A null may mean "none" or "unknown", and a list may hold two answers.
    answer = str(value) if isinstance(value, str | int | float) else ""
    return Fields(answer, _confidence(f"confidence: {given[0].get('confidence')}"), labelled=True)


def without_confidence(text: str) -> str:
    return _CONFIDENCE.sub("", text.replace("*", ""))


def _from_lines(text: str) -> Fields | None:
    rest = without_confidence(text)
    labelled = set(_LABELLED.findall(rest))
    if len(labelled) > 1:
        return None
    return Fields(next(iter(labelled), rest), _confidence(text), bool(labelled))


def _confidence(text: str) -> float | None:
    stated = {(found[1] or found[3], found[2] or found[4]) for found in _CONFIDENCE.finditer(text)}
    if len(stated) != 1:
        return None
    digits, percent = stated.pop()
    value = float(digits)
    if percent or value > 1:
        return value / 100 if 0 <= value <= 100 else None
    # On a scale of 0 to 100, a bare 1 could mean either end.
    return None if digits == "1" or value < 0 else value
