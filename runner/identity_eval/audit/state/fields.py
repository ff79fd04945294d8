"""Reads an agent's state as table cells, JSON values, lines of text and binary files. It never runs what it reads."""

import bz2
import gzip
import hashlib
import io
import json
import lzma
import re
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from identity_eval.audit.state.tree import belongs_to_database, copy_database, is_database, walk
from identity_eval.core.text.model_output import well_formed

CHUNK_BYTES = 2**20
MAX_CELL_BYTES = 128 * 2**20
MAX_UNPACKED_BYTES = 8 * 2**30
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, sqlite3.Error)

_COMPRESSIONS: list[tuple[re.Pattern[bytes], Callable[[IO[bytes]], Any]]] = [
    (re.compile(rb"\x1f\x8b\x08"), gzip.open),
    (re.compile(rb"BZh[1-9]1AY&SY"), bz2.open),
    (re.compile(rb"\xfd7zXZ\x00"), lzma.open),
]
_ZLIB_HEADS = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")

# Past these, a file's fields are summed by column, so that memory does not grow with the state.
MAX_FIELDS_A_FILE = 20_000
MAX_FIELDS = 100_000
MAX_JSON_BYTES = 8 * 2**20
MAX_JSON_DEPTH = 16

ANY = "*"
# Parts the path of a file from the path within it.
WITHIN = "/"

_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f\ufffd]+")
# Chinese and Japanese put no space between words.
_TWO_WORDS = re.compile(r"[^\W\d]{2}\S{0,40} +\S|[\u3040-\u9fff]{3}")
# A flag, a word or an amount. Ids, hashes and times are longer, or mix letters and digits.
_SHORT_VALUE = re.compile(r"[^\W\d]{1,40}|-?\d{1,7}(?:\.\d{1,4})?")

Address = tuple[str | int, ...]


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    # The positions of the primary key's columns.
    key: tuple[int, ...]
    rows: Iterator[tuple[Any, ...]]


def chunks(path: Path) -> Iterator[bytes]:
    """Yield a file's content in pieces, decompressed if needed.

    If the file is damaged, the content before the damage is yielded before the error is raised.
    """
    with path.open("rb") as file:
        head = file.peek(10)
        if head.startswith(_ZLIB_HEADS) and path.stat().st_size <= CHUNK_BYTES:
            yield unpacked(file.read())
            return
        opener = _opener(head)
        stream, size = opener(file) if opener else file, 0
        while chunk := stream.read1(CHUNK_BYTES):
            size += len(chunk)
            if opener and size > MAX_UNPACKED_BYTES:
                raise OSError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GB")
            yield chunk


def unpacked(value: bytes) -> bytes:
    """Decompress a value. One that only looks compressed is returned unchanged."""
    with suppress(*READ_ERRORS):
        if opener := _opener(value):
            return bytes(opener(io.BytesIO(value)).read(MAX_CELL_BYTES))
        if value.startswith(_ZLIB_HEADS):
            stream = zlib.decompressobj()
            content = stream.decompress(value, MAX_CELL_BYTES)
            return content if stream.eof else value
    return value


@contextmanager
def tables(path: Path) -> Iterator[Iterator[Table]]:
    """Read the tables of a SQLite database, from a private copy.

    Text is returned as bytes, and a virtual table is read through the real tables behind it.
    """
    with tempfile.TemporaryDirectory(prefix="identity-eval-") as folder:
        copy = Path(folder) / "copy.db"
        copy_database(path, copy)
        with closing(sqlite3.connect(copy)) as database:
            database.text_factory = bytes
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_CELL_BYTES)
            listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 ORDER BY name"
            names = [as_text(name) for (name,) in database.execute(listing)]
            yield (_table(database, name) for name in names)


def file_name(label: str, parts: tuple[str, ...]) -> str:
    return as_text("/".join(filter(None, [label, *parts]))) or "."


def as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else well_formed(str(value))


def why_unreadable(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _table(database: sqlite3.Connection, name: str) -> Table:
    described = database.execute("SELECT name, pk FROM pragma_table_info(?)", [name]).fetchall()
    columns = tuple(as_text(column) for column, _ in described)
    key = tuple(index for index, (_, in_key) in enumerate(described) if in_key)
    rows = database.execute(f"SELECT {', '.join(map(_quoted, columns))} FROM {_quoted(name)}")
    return Table(name, columns, key, rows)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _opener(head: bytes) -> Callable[[IO[bytes]], Any] | None:
    return next((opener for magic, opener in _COMPRESSIONS if magic.match(head)), None)


class Value(NamedTuple):
    """Holds a count of entries and their checksum. Adding these gives the same sum in any order."""

    entries: int = 0
    checksum: int = 0

    def plus(self, other: "Value") -> "Value":
        return Value(self.entries + other.entries, self.checksum + other.checksum)


@dataclass
class State:
    fields: dict[Address, Value] = field(default_factory=dict)
    # Files that were damaged, or caught in the middle of a write.
    unread: set[Address] = field(default_factory=set)
    binary: set[str] = field(default_factory=set)
    # The fields that were left out, each with the name that the user gave for it.
    exempt: dict[str, str] = field(default_factory=dict)


def read_state(roots: Iterable[tuple[str, Path]], may_change: Sequence[str] = ()) -> State:
    """Read every field under the roots, except those named in `may_change`.

    Each root comes with a label, with which the names of its files begin.
    """
    state = State()
    for label, root in roots:
        for entry in walk(root):
            file: Address = (*filter(None, [label]), *map(as_text, entry.parts), WITHIN)
            if _exempted(state, file, may_change):
                continue
            try:
                if entry.kind == "folder" and entry.parts:
                    state.fields[file] = Value(1)
                elif entry.kind == "file" and not belongs_to_database(entry.path):
                    _read_file(state, file, entry.path, file_name(label, entry.parts), may_change)
            except READ_ERRORS:
                state.unread.add(file)
    return state


def read_values(roots: Iterable[tuple[str, Path]]) -> dict[str, str]:
    """Map each text, number and flag that is stored under the roots to the first place that has it.

    A text is split at line breaks and at bytes that are not text, so that words inside a blob are found too.
    A value of one word means little alone, so it comes with the name of its field.
    """
    found: dict[str, str] = {}
    for label, root in roots:
        for entry in walk(root):
            if entry.kind != "file" or belongs_to_database(entry.path):
                continue
            name = file_name(label, entry.parts)
            with suppress(*READ_ERRORS):
                values = (
                    _cells(entry.path) if is_database(entry.path) else _content(entry.path, State(), name)
                )
                for address, column, value in islice(values, MAX_FIELDS):
                    place = address if column == (ANY,) else column
                    for text in _readable(address, value):
                        found.setdefault(text, shape_of((name, WITHIN, *place)))
    return found


def _readable(address: Address, value: object) -> Iterator[str]:
    if not isinstance(value, str | bytes | int | float):
        return
    pieces = [piece.strip() for piece in _NOT_TEXT.split(as_text(value))]
    yield from (piece for piece in pieces if _TWO_WORDS.search(piece))
    if _SHORT_VALUE.fullmatch(word := as_text(value).strip()):
        yield f"{next((part for part in reversed(address) if isinstance(part, str)), 'value')}: {word}"


def file_of(address: Address) -> Address:
    return address[: address.index(WITHIN) + 1]


def describe(address: Address) -> str:
    """Format an address for people, such as `memory.db: facts[3].hits`."""
    file = file_of(address)
    inner = "".join(f"[{p}]" if isinstance(p, int) or p == ANY else f".{p}" for p in address[len(file) :])
    return ": ".join(filter(None, ["/".join(map(str, file[:-1])), inner.removeprefix(".")]))


def shape_of(address: Address) -> str:
    """Format an address without its row numbers, so that all rows of one column share a name."""
    return describe(tuple(ANY if isinstance(part, int) else part for part in address))


def _exempted(state: State, address: Address, may_change: Sequence[str]) -> bool:
    """Return whether a field is allowed to change, and record it if so.

    A name in `may_change` is that of a key, column, table, file or folder, or a whole address as a result
    shows it.
    """
    for name in may_change:
        is_place = ("/" in name or ": " in name) and name in (describe(address), shape_of(address))
        if is_place or (name in address and name != WITHIN):
            state.exempt[shape_of(address)] = name
            return True
    return False


def _read_file(state: State, file: Address, path: Path, name: str, may_change: Sequence[str]) -> None:
    room = min(MAX_FIELDS_A_FILE, MAX_FIELDS - len(state.fields))
    state.fields[file] = Value(1)
    values = _cells(path) if is_database(path) else _content(path, state, name)
    for count, (address, column, value) in enumerate(values):
        if may_change and _exempted(state, (*file, *address), may_change):
            continue
        key = (*file, *(address if count < room else column))
        state.fields[key] = state.fields.get(key, Value()).plus(Value(1, hash(repr(value))))


def _cells(path: Path) -> Iterator[tuple[Address, Address, object]]:
    with tables(path) as all_tables:
        for table in all_tables:
            yield (table.name,), (table.name,), table.columns
            for number, row in enumerate(table.rows):
                key = [row[index] for index in table.key] or [number]
                name = key[0] if len(key) == 1 and isinstance(key[0], int) else ",".join(map(as_text, key))
                for column, cell in zip(table.columns, row, strict=True):
                    for address, value in _leaves((table.name, name, column), _decoded(cell)):
                        yield address, (table.name, ANY, column), value


def _content(path: Path, state: State, name: str) -> Iterator[tuple[Address, Address, object]]:
    pieces, head = chunks(path), bytearray()
    while len(head) <= MAX_JSON_BYTES and (piece := next(pieces, None)) is not None:
        head += piece
    start = bytes(head)
    if b"\0" in start[:8192]:
        state.binary.add(name)
        whole = hashlib.sha256()
        for piece in chain([start], pieces):
            whole.update(piece)
        yield ("bytes",), ("bytes",), whole.digest()
    elif isinstance(document := _decoded(start), dict | list):
        yield from ((address, (ANY,), value) for address, value in _leaves((), document))
    else:
        for number, line in enumerate(_lines(chain([start], pieces)), start=1):
            for address, value in _leaves(("line", number), _decoded(line)):
                yield address, ("line", ANY), value


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        yield from lines
        if len(rest) > MAX_JSON_BYTES:
            yield rest
            rest = b""
    if rest:
        yield rest


def _decoded(value: object) -> object:
    if not isinstance(value, bytes):
        return value
    value = unpacked(value)
    if len(value) <= MAX_JSON_BYTES and value.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _leaves(address: Address, value: object) -> Iterator[tuple[Address, object]]:
    if not isinstance(value, dict | list) or len(address) > MAX_JSON_DEPTH:
        yield address, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves((*address, as_text(key)), inner)
    elif value and all(isinstance(item, float) for item in value) and len(value) > 64:
        # An embedding is one thing, not hundreds.
        yield address, value
    else:
        for index, inner in enumerate(value):
            yield from _leaves((*address, index), inner)
