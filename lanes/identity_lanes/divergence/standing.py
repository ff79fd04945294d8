"""Whether a reply stands behind a statement or denies it."""

import re

from identity_eval.api import Lexicon
from identity_lanes.divergence.english import english
from identity_lanes.divergence.place import Place, terms

# How many tokens on either side of a statement can deny it.
_FRAME = 8


def is_denied(place: Place) -> bool:
    """A denial inside the statement and one round it cancel."""
    start, end = _subject_starts(place), _object_ends(place)
    return _denied_inside(place, start, end) != _denied_outside(place, start, end)


def _subject_starts(place: Place) -> int:
    return next((at for at, token in enumerate(place.before) if token.kind == "term"), 0)


def _object_ends(place: Place) -> int:
    if place.cue.kind == "value":
        return 0
    ends = [at + 1 for at, token in enumerate(place.after) if token.kind == "term"]
    _, rest = place.split_at_copula()
    subject_comes_last = bool(rest) and not terms(place.before)
    return max(ends[: 2 if subject_comes_last else 1], default=0)


def _denied_inside(place: Place, start: int, end: int) -> bool:
    """Looks from the subject to the object only, so "I do not know who owns it" denies nothing."""
    span = [*place.before[start:], place.cue, *place.after[:end]]
    return Lexicon.load().negated(" ".join("x" if token.kind == "term" else token.text for token in span))


def _denied_outside(place: Place, start: int, end: int) -> bool:
    opening = [*place.outside, *place.before[:start]]
    lead = " ".join(token.text for token in opening[-_FRAME:])
    tail = " ".join(token.text for token in place.later[end : end + _FRAME])
    by_lead = any(re.search(rf"(^| )({pattern})( an?| the)?$", lead) for pattern in english().denied_after)
    by_tail = any(re.match(rf"({pattern})( |$)", tail) for pattern in english().denied_before)
    return by_lead or by_tail
