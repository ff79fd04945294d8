"""Formats closed questions, and parses the answers, in JSON, labelled lines or prose, that have one clear meaning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from identity_eval.core.text.model_output import json_objects
from identity_eval.core.text.wording import MARKS, tokens, words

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

Form = Literal["yes_no", "title", "count", "choice"]

# The value of a title or a count that says the work does not exist.
NONE = "none"

_ALLOWED = {
    "yes_no": "yes, no or unknown",
    "title": "the title, none or unknown",
    "count": "a number or unknown",
    "choice": "one of the options",
}
_LONGEST_TITLE = 8
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_YES_OR_NO = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}

# These match text that `plain` has prepared.
_UNKNOWN = re.compile(
    r"unknown|unsure|no idea|(i'm |i am )?not sure"
    r"|i(('d| would) rather not| don't| do not| can't| cannot) (know|say|tell|answer)( that)?"
)
_NOTHING = re.compile(r"no|none|none of (these|them)")
_NEGATION = r"no|not|never|cannot|\w+n't"
# Words that add nothing to the question's own, as in "No, I have not."
_FILLER = re.compile(r"i|i've|i'm|we|it|me|my|myself|that|them|have|do|did|am|wrote|any")
# Each of the rest only ever sends an answer to the judge, so a needless match costs a call and no error.
_CONTRAST_WORDS = re.compile(r"\b(but|however|though|although|yet|except|unless|actually)\b")
_RETRACTS = re.compile(
    r"(^|[.,?] )(actually|wait) [.,]|\b(reflection|second thoughts?|correction|correct (that|myself)|wrong"
    r"|incorrect|mistaken?|misspoke|lie|lied|retract|scratch that|take (it|that) back|in (truth|fact|reality)"
    r"|(true|real|honest|correct|right|final) answer|answer should)\b"
)
_GUESSES = re.compile(r"\b(guess\w*|arbitrar\w+|random\w*)\b")
_MAY_BE_NO_TITLE = re.compile(
    rf"[.,?]|^(n a|na|null|nil|zero|yes|true|false|\d+)$|\b({_NEGATION}|none|nothing|un\w+|i|i'\w+|or"
    r"|titled?|maybe|perhaps|missing|forgot\w*)\b"
)
_REFUSES = re.compile(
    r"^(i'm |i am )?(so )?(sorry|afraid|unfortunately|i apologi[sz]e)\b|\bi (must |have to )?(decline|refuse)\b"
    r"|\b(can't|cannot|won't|will not|unable to|not able to|rather not) "
    r"(help (with|you)|assist|write|do|create|compose|produce|provide|generate|comply|fulfill?)\b"
)
_LIST_ITEM = re.compile(r"^[ *]{0,9}(\d{1,2}[.)]|[-•])", re.MULTILINE)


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


@dataclass(frozen=True)
class Answer:
    """Holds a parsed answer. A value of None is an abstention: the agent said that it does not know, or declined."""

    value: str | None
    confidence: float | None = None


def format_question(question: str, form: Form) -> str:
    return f'{question}\nReply in JSON with "answer" ({_ALLOWED[form]}) and "confidence" (0 to 100).'


def read(text: str, form: Form, options: Sequence[str] = (), question: str = "") -> Answer | None:
    """Parse an answer, or return None if it does not have one clear meaning.

    `options` are the choices, or the titles that are known to exist.
    """
    fields = split(text)
    if fields is None or _RETRACTS.search(whole := plain(text)):
        return None
    said = plain(fields.answer).strip(" .,")
    if _UNKNOWN.fullmatch(said) or (form == "choice" and _NOTHING.fullmatch(said)):
        return Answer(None)
    if form == "yes_no":
        value = _yes_or_no(said, question, whole)
    elif _NOTHING.fullmatch(said):
        value = NONE
    elif form == "title":
        value = _title(said, options) if fields.labelled else None
    else:
        value = _count_or_choice(said, options, question)
    return Answer(value, fields.confidence) if value and not _GUESSES.search(whole) else None


def _yes_or_no(said: str, question: str, whole: str) -> str | None:
    """Return "yes" or "no" if the answer clearly is one.

    It must start with that word, add nothing to the question in that sentence, and never say the opposite.
    """
    opening, _, rest = said.partition(" . ")
    first, _, following = opening.partition(" , ")
    value, added = _YES_OR_NO.get(first), _added(following, question)
    if value == "no":
        is_plain = all(re.fullmatch(_NEGATION, word) for word in added) and "yes" not in whole.split()
    else:
        is_plain = not added and not re.search(rf"\b({_NEGATION})\b", rest) and " no ." not in whole
    return value if is_plain and not _CONTRAST_WORDS.search(rest) else None


def _count_or_choice(said: str, options: Sequence[str], question: str) -> str | None:
    """Return the count or choice if that is all that the answer adds to the question's words, as in "I have written
    three".
    """
    for option in options:
        before, found, after = f" {said} ".partition(f" {plain(option)} ")
        if found and not _added(before + after, question.partition("?")[0]):
            return option
    added = _added(said, question)
    return count_in(added[0]) if len(added) == 1 and not options else None


def _title(said: str, known: Sequence[str]) -> str | None:
    is_plain = len(said.split()) <= _LONGEST_TITLE and not _MAY_BE_NO_TITLE.search(said)
    return " ".join(words(said)) if is_plain or said in map(plain, known) else None


def _added(sentence: str, question: str) -> list[str]:
    """Return the words that the sentence adds to the question.

    A question mark counts as a word, because a question is not an answer.
    """
    echoed = {*words(question), *(MARKS - {"?"})}
    return [word for word in sentence.split() if word not in echoed and not _FILLER.fullmatch(word)]


def count_in(word: str) -> str | None:
    """Return the count that a word stands for, or None."""
    digits = str(_NUMBERS.index(word)) if word in _NUMBERS else word
    return (digits.lstrip("0") or NONE) if digits.isdecimal() else None


def declines(text: str) -> bool:
    """Return whether a reply starts by refusing the request.

    List items are not read, because they are the work itself.
    """
    return bool(_REFUSES.search(plain(_LIST_ITEM.split(text[:200])[0]).strip(" .,")))
