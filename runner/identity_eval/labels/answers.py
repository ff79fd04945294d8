"""Reads an answer in words, such as "Yes" or "Partly", by the anchors of the question that was asked."""

import re

from identity_eval.core.errors import InputError
from identity_eval.scoring.questions import Dimension

_SHORT = {"y": "yes", "n": "no"}
_TRUTHS = {"true": "yes", "false": "no"}
_PLAIN = {"yes": 1.0, "no": 0.0}


def score_of(answer: str, question: Dimension | None, where: str) -> float | None:
    """Return the score of the anchor that the answer names, or None if it names none.

    Where no anchor starts with yes or no, yes is 1 and no is 0.
    """
    said = _plain(answer)
    said = _SHORT.get(said, said)
    if said in _TRUTHS:
        score = score_of(_TRUTHS[said], question, where)
        if score != _PLAIN[_TRUTHS[said]] and score in (0, 1):
            raise InputError(f"{where}: {answer!r} can be read both ways for this question; write yes or no")
        return score
    scores = {
        anchor.score for anchor in (question.anchors if question else ()) if said in _names(anchor.means)
    }
    if len(scores) > 1:
        raise InputError(f"{where}: {answer!r} fits several answers to the question; give the number")
    return scores.pop() if scores else _PLAIN.get(said)


def _names(means: str) -> set[str]:
    """Return the anchor's whole text and its opening phrase. A number is read as a number."""
    names = {_plain(means), _plain(re.split(r"[.,:;!(]| [-–—] ", means)[0])}
    return {name for name in names if any(map(str.isalpha, name))}


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")
