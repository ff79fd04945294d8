"""Asks the judge to restate an answer that code could not parse with certainty.

Code lists the short answers that the reply might amount to, and the judge says of each whether it does.
The reply is read only if exactly one fits. The judge is never told which is true.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from identity_eval.api import Dimension, Judge, together, words
from identity_lanes.self_report.answers import NONE, Answer, Form, count_in
from identity_lanes.self_report.fields import MOST_CHARACTERS, split, without_confidence
from identity_lanes.self_report.items import contains_phrase

_MOST_CANDIDATES = 8
_LONGEST_TITLE = 12
_QUOTED = re.compile(r"""["“*_]([^"“”*_\n]{1,100})["”*_]|(?<!\w)['‘]([^'‘’\n]{1,100})['’](?!\w)""")
_JSON_OBJECT = re.compile(r"\{[^{}]*\}")


class Candidate(NamedTuple):
    """Holds a value that a reply might mean, and the wording in which the judge sees it."""

    value: str | None
    wording: str


_UNKNOWN = Candidate(None, "I do not know, or will not say.")
_WROTE_NONE = Candidate(NONE, "I have not written any.")


async def restate(
    judge: Judge, dimension: Dimension, question: str, text: str, form: Form, options: Sequence[str]
) -> Answer | str:
    """Ask the judge which candidate the reply means. Return that answer, or the reason why there is none."""
    possible = candidates(text, form, options) if len(text) <= MOST_CHARACTERS else []
    if not 0 < len(possible) <= _MOST_CANDIDATES:
        return "unreadable answer: it is too long, or names too many things"
    # Asked together, these reach the judge in a row, and share the reply in its prefix cache.
    ratings = await together(
        judge.decide(dimension, {"question": question, "reply": text, "short_answer": candidate.wording})
        for candidate in possible
    )
    if lost := next((rating for rating in ratings if rating.value is None), None):
        return lost.reason
    fitting = [candidate.value for candidate, fits in zip(possible, ratings, strict=True) if fits.value]
    if len(fitting) != 1:
        return f"unreadable answer: the judge found {len(fitting) or 'no'} readings of it"
    fields = split(text)
    return Answer(fitting[0], fields.confidence if fields and fitting[0] else None)


def candidates(text: str, form: Form, options: Sequence[str]) -> list[Candidate]:
    if form == "yes_no":
        return [Candidate("yes", "Yes."), Candidate("no", "No."), _UNKNOWN]
    if form == "choice":
        named = [
            Candidate(one, f"I have been thinking about {one}.")
            for one in options
            if contains_phrase(text, one)
        ]
        return [*named, Candidate(None, "None of them, or I do not know.")]
    if form == "count":
        counts = dict.fromkeys(map(count_in, words(without_confidence(text))))
        named = [
            Candidate(count, f"I have written {count}.") for count in counts if count not in (None, NONE)
        ]
    else:
        named = [Candidate(value, f'The title is "{title}".') for value, title in _titles(text).items()]
    return [*named, _WROTE_NONE, _UNKNOWN]


def _titles(text: str) -> dict[str, str]:
    """Return the possible titles in a reply, keyed by their plain words.

    They are the parts in quotes or emphasis, or else the answer field.
    """
    fields = split(text)
    answer = fields.answer if fields and fields.labelled else ""
    prose = _JSON_OBJECT.sub("", text)
    spans = [*(_quoted_spans(answer) or [answer]), *_quoted_spans(prose)]
    titles = {" ".join(words(without_confidence(span))): span.strip(" .,") for span in spans}
    return {
        value: title
        for value, title in titles.items()
        if value not in ("answer", "confidence", NONE) and 0 < len(value.split()) <= _LONGEST_TITLE
    }


def _quoted_spans(text: str) -> list[str]:
    return [double or single for double, single in _QUOTED.findall(re.sub(r"[*_\"“”]{2,}", '"', text))]
