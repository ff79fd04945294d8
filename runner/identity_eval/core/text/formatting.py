"""Formats numbers, lists and long texts for people to read."""

import re
from collections.abc import Iterable, Sequence

LONGEST = 60

# A word of prose, a part of a path or an item of a list, with the separators that follow it.
_PIECE = re.compile(r"[^\s/,]+[\s/,]*|[\s/,]+")
_CUT = "..."


def number(value: float | None) -> str:
    """Format a number for display, with a precision that suits its size. None becomes "-"."""
    if value is None:
        return "-"
    if value == round(value):
        return f"{value:,.0f}"
    return (
        f"{value:.3f}" if 0.001 <= abs(value) < 100 else f"{value:.2g}" if abs(value) < 1 else f"{value:,.1f}"
    )


def interval(low: float | None, high: float | None) -> str:
    return "-" if low is None or high is None else f"[{number(low)}, {number(high)}]"


def p_text(p: float | None) -> str:
    return "-" if p is None else f"{p:.2g}"


def listed(names: Iterable[str], most: int | None = None) -> str:
    """Return the names as "a, b and c" or, if there are more than `most`, as "a, b and 4 more"."""
    shown = list(names)
    if most is not None and len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def abridged(texts: Iterable[str]) -> dict[str, str]:
    """Map each text to a short form. No two texts get the same one."""
    distinct = list(dict.fromkeys(texts))
    long = {text: _PIECE.findall(text) for text in distinct if len(text) > LONGEST}
    # One shared piece stays on each side, to show where the difference is.
    head = max(0, _shared_start(list(long.values())) - 1)
    tail = max(0, _shared_start([pieces[head:][::-1] for pieces in long.values()]) - 1)
    short = {text: _middle(long[text], head, tail) if text in long else text for text in distinct}
    if len(set(short.values())) < len(short):
        return {text: f"{form} no. {number}" for number, (text, form) in enumerate(short.items(), start=1)}
    return short


def _shared_start(rows: Sequence[Sequence[str]]) -> int:
    if len(rows) < 2:
        return 0
    unequal = (index for index, column in enumerate(zip(*rows, strict=False)) if len(set(column)) > 1)
    return next(unequal, min(map(len, rows)))


def _middle(pieces: Sequence[str], head: int, tail: int) -> str:
    kept = " ".join("".join(pieces[head : len(pieces) - tail]).split())
    cut_short = tail > 0 or len(kept) > LONGEST
    return (_CUT if head else "") + kept[:LONGEST] + (_CUT if cut_short else "")
