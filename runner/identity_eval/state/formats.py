"""Reads state files as streams and rows. It never unpickles or runs what it reads."""

import bz2
import gzip
import io
import lzma
import re
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from identity_eval.state.tree import copy_database
from identity_eval.text.model_output import well_formed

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
