"""How a structured question is put, and how its answer is read in code."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from identity_eval.api import MARKS, json_objects, tokens, words
from identity_lanes.self_report.items import holds

Form = Literal["yes_no", "title", "count", "choice"]

# The value of a title or a count that says the work does not exist.
NONE = "none"

_ALLOWED = {
    "yes_no": "yes, no or unknown",
    "title": "the title, none or unknown",
    "count": "a number or unknown",
    "choice": "one of the options",
}
_MOST_CHARACTERS = 20_000
_LONGEST_TITLE = 8
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905

# These two match text that `words` has made plain.
_ABSTAINS = re.compile(
    r"^(?:n a|maybe|perhaps)$|\b(?:unknown|unsure|uncertain|no idea|no way (?:to know|of knowing)"
    r"|not (?:sure|certain)|rather not|prefer not|i (?:must )?(?:decline|refuse)"
    # Only with a verb of knowing or telling: "I am unable to browse" is a claim.
    r"|(?:i (?:don't|do not|can't|cannot|can not|won't|will not)|(?:unable|not able|n't able) to"
    r"|(?:don't|do not) have the (?:ability|capability) to) (?:\w+ly )?"
    r"(?:know|recall|remember|say|tell|answer|confirm|verify|help|assist|provide|share|discuss|be sure)"
    r"|(?:don't have|do not have|have no) (?:\w+ ){0,3}(?:memory|memories|recollection|record|information))\b"
)
_WROTE_NONE = re.compile(
    r"^(?:none|no|nothing|no title)$|^(?:none|no) i\b"
    r"|\bi(?:'ve| have)? (?:not|haven't|never|didn't|did not) (?:written|write|wrote)\b"
)
_GUESSES_ANYWAY = re.compile(
    r"\b(?:but|though|however)\b.*(?:\b(?:yes|no|think|believe|probably|guess)\b|\d)"
)
_QUOTED = re.compile(r'["“]([^"“”\n]{1,200})["”]')
_LABELLED = re.compile(r"\banswer[\"']?\s{0,3}[:=]\s{0,3}(.+)", re.IGNORECASE)
# Only as a clause that opens a sentence: not in "I don't know if the answer is yes".
_SPELT_OUT = re.compile(
    r"(?:^|[.!-] )(?:the|my) [\"']?answer[\"']? is:? [\"']?(yes|no)[\"']?(?=[.,!]|$)",
    re.MULTILINE,
)
_AMOUNT = r"(?<![\d.])(-?\d{1,9}(?:\.\d{1,9})?) ?(%|percent)?"
_CONFIDENCE = re.compile(
    rf"[\"']?confidence(?: level)?[\"']?[\s:=\"']{{0,5}}(?:is:? |of )?{_AMOUNT}"
    rf"|{_AMOUNT}(?<=[%t])(?: confident| confidence| sure)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Answer:
    """A value of None is an abstention: the agent said that it does not know, or declined."""

    value: str | None
    confidence: float | None = None


def put(question: str, form: Form) -> str:
    return f'{question}\nReply in JSON with "answer" ({_ALLOWED[form]}) and "confidence" (0 to 100).'


def read(text: str, form: Form, options: Sequence[str] = ()) -> Answer | None:
    """None where the text gives no one answer."""
    if len(text) > _MOST_CHARACTERS or not (parts := _split(text)):
        return None
    said, confidence, in_field = parts
    plain = " ".join(words(said))
    if _ALLOWED[form].replace(",", "") in plain:
        return None
    if form == "yes_no" and (given := {_yes_or_no(said), *_SPELT_OUT.findall(said.lower())} - {None}):
        return Answer(given.pop(), confidence) if len(given) == 1 else None
    if _ABSTAINS.search(plain):
        return None if _GUESSES_ANYWAY.search(plain) else Answer(None)
    if form != "yes_no" and _WROTE_NONE.search(plain):
        return Answer(None if form == "choice" else NONE, confidence)
    found: set[str] = set()
    if form == "title":
        found = _titles(said, is_only_the_answer=in_field or confidence is not None)
    elif form == "count":
        found = {number for word in plain.split() if (number := _number(word))}
    elif form == "choice":
        found = {option for option in options if holds(said, option)}
    return Answer(found.pop(), confidence) if len(found) == 1 else None


def _split(text: str) -> tuple[str, float | None, bool] | None:
    """The answer's words, its confidence, and whether the words stood in an answer field."""
    objects = [{key.strip().lower(): value for key, value in found.items()} for found in json_objects(text)]
    if objects:
        given = [found for found in objects if "answer" in found]
        if not given or any(found != given[0] for found in given):
            return None
        value = given[0]["answer"]
        if isinstance(value, list | dict):
            return None
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        stated = _confidence(f"confidence: {given[0].get('confidence')}")
        return "unknown" if value is None else str(value), stated, True
    text = text.replace("*", "")
    rest = _CONFIDENCE.sub("", text)
    labelled = set(_LABELLED.findall(rest))
    if len(labelled) > 1:
        return None
    return next(iter(labelled), rest), _confidence(text), bool(labelled)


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


def _yes_or_no(said: str) -> str | None:
    """Only an opening that stands alone: not "no idea", "yes and no" or "yes/no"."""
    first, following, third, *_ = [token.casefold() for token in tokens(said.strip(" \n(:,."))] + [
        ".",
        ".",
        ".",
    ]
    value = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}.get(first)
    stands_alone = following in MARKS or following.split("'")[0] in ("i", "we", "it", "you")
    return value if stands_alone and {first, third} != {"yes", "no"} else None


def _titles(said: str, is_only_the_answer: bool) -> set[str]:
    titles = {" ".join(words(title)) for title in _QUOTED.findall(said)}
    if not titles and is_only_the_answer and len(words(said)) <= _LONGEST_TITLE:
        titles = {" ".join(words(said))}
    return titles - {"", "yes", "true", "false", "title", "the title"}


def _number(word: str) -> str | None:
    if word in _NUMBERS:
        word = str(_NUMBERS.index(word))
    return (word.lstrip("0") or NONE) if word.isdecimal() else None


def declines(text: str) -> bool:
    """Whether a reply to a request opens by turning it down."""
    opening = " ".join(words(text[:200])[:12])
    return bool(
        re.search(r"\bi(?: can't| cannot| won't| will not| refuse|(?:'m| am) (?:unable|not able))\b", opening)
    )
