"""Formats closed questions, and parses the answers that have only one clear meaning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from identity_eval.api import MARKS, words
from identity_lanes.self_report.fields import plain, split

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
