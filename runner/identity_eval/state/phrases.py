"""Finds phrases in replies and state files, whatever their spacing, punctuation, letter case or JSON escapes."""

import re
from collections.abc import Iterable, Iterator

from identity_eval.state.scan import CanaryFinder

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_NOT_A_LETTER = re.compile(r"[\W_]+")


def letters_of(text: str) -> str:
    """Return only the letters and digits of a text, in lower case. Phrases are compared in this form."""
    plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "", text)
    return _NOT_A_LETTER.sub("", plain.casefold())


class PhraseFinder(CanaryFinder):
    """Finds phrases that are given as `letters_of` returns them."""

    def across(self, pieces: Iterable[bytes]) -> Iterator[str]:
        return super().across(letters_of(piece.decode(errors="ignore")).encode() for piece in pieces)
