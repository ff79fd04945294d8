"""Searches state folders and replies for canaries and phrases, whatever their spacing, letter case or escapes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from identity_eval.audit.state.fields import READ_ERRORS, chunks, file_name, tables, unpacked, why_unreadable
from identity_eval.audit.state.tree import SQLITE_LOGS, belongs_to_database, is_database, walk

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_NOT_A_LETTER = re.compile(r"[\W_]+")

# The remark on bytes that a deleted row left behind.
OUTSIDE_ROWS = "outside any row"

_STEM_LETTERS = 3

# A file or folder to search, after the label with which the names of its files begin.
Root = tuple[str, Path]


def letters_of(text: str) -> str:
    """Return only the letters and digits of a text, in lower case. Phrases are compared in this form."""
    plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "", text)
    return _NOT_A_LETTER.sub("", plain.casefold())


@dataclass(frozen=True, order=True)
class Place:
    """Says where a word was found: the file, and the table if the file is a database."""

    file: str
    table: str = ""
    # How the word is there, where that is not plain content.
    remark: str = ""

    def __str__(self) -> str:
        details = ", ".join(filter(None, [self.table and f"table {self.table}", self.remark]))
        return f"{self.file} ({details})" if details else self.file


@dataclass
class Scan:
    """Holds the words that a scan found, the files that it could not read, and how much it read."""

    found: set[tuple[str, Place]] = field(default_factory=set)
    unreadable: dict[str, str] = field(default_factory=dict)
    files: int = 0
    bytes: int = 0


class CanaryFinder:
    """Finds ASCII words in any letter case.

    Words that start with the same letters are found in a single pass.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self._words = {word.lower().encode(): word for word in words}
        self._lengths = sorted({len(word) for word in self._words})
        alike = groupby(sorted(self._words), lambda word: word[:_STEM_LETTERS])
        self._stems = [_shared_start(list(group)) for _, group in alike]

    def within(self, text: str) -> set[str]:
        return set(self.across([text.encode(errors="replace")]))

    def across(self, pieces: Iterable[bytes]) -> Iterator[str]:
        """Yield each occurrence of a word, including one that is split between two pieces."""
        overlap, tail = max(self._lengths, default=1), b""
        for piece in pieces:
            # Without its NULs, UTF-16 and UTF-32 text reads as ASCII.
            data = tail + piece.replace(b"\0", b"").lower()
            for stem in self._stems:
                at = data.find(stem)
                while at >= 0:
                    for length in self._lengths:
                        if word := self._words.get(data[at : at + length]):
                            yield word
                    at = data.find(stem, at + 1)
            tail = data[-overlap:]


class PhraseFinder(CanaryFinder):
    """Finds phrases that are given as `letters_of` returns them."""

    def across(self, pieces: Iterable[bytes]) -> Iterator[str]:
        return super().across(letters_of(piece.decode(errors="ignore")).encode() for piece in pieces)


def scan(root: Path, words: CanaryFinder, label: str = "") -> Scan:
    """Search every file under `root` for the words.

    Files are named relative to `root`, with `label` in front.
    """
    result = Scan()
    for entry in walk(root):
        name = file_name(label, entry.parts)
        if entry.parts:
            named = words.within(entry.parts[-1])
            result.found |= {(word, Place(name, remark="in its name")) for word in named}
        if entry.kind == "unlisted":
            result.unreadable[name] = "cannot be listed"
        if entry.kind != "file":
            continue
        try:
            if belongs_to_database(entry.path):
                continue
            result.files += 1
            result.bytes += entry.path.stat().st_size
            if is_database(entry.path):
                result.found.update(_in_database(entry.path, name, words))
            else:
                result.found.update((word, Place(name)) for word in words.across(chunks(entry.path)))
        except FileNotFoundError:
            continue
        except READ_ERRORS as error:
            result.unreadable[name] = why_unreadable(error)
    return result


def scan_all(roots: Iterable[Root], words: CanaryFinder) -> Scan:
    """Search several roots as one."""
    total = Scan()
    for label, root in roots:
        part = scan(root, words, label)
        total.found |= part.found
        total.unreadable |= part.unreadable
        total.files += part.files
        total.bytes += part.bytes
    return total


def _shared_start(ordered: list[bytes]) -> bytes:
    first, last = ordered[0], ordered[-1]
    return next(first[:size] for size in range(len(first), -1, -1) if last.startswith(first[:size]))


def _in_database(path: Path, name: str, words: CanaryFinder) -> Iterator[tuple[str, Place]]:
    """Search both a database's rows and its raw bytes.

    The rows show text that is split across pages, and the bytes show what was written and then deleted.
    """
    tables_of: dict[str, set[str]] = defaultdict(set)
    in_bytes: set[str] = set()
    for part in (path, *(Path(f"{path.resolve()}{suffix}") for suffix in SQLITE_LOGS)):
        try:
            in_bytes.update(words.across(chunks(part)))
        except FileNotFoundError:
            continue
    try:
        with tables(path) as all_tables:
            for table in all_tables:
                rows = (b"\n".join(unpacked(v) for v in row if isinstance(v, bytes)) for row in table.rows)
                for word in words.across(rows):
                    tables_of[word].add(table.name)
    finally:
        # Also for a damaged database: what was found is a leak all the same.
        yield from ((word, Place(name, table)) for word, names in tables_of.items() for table in names)
        yield from ((word, Place(name, remark=OUTSIDE_ROWS)) for word in in_bytes - tables_of.keys())
