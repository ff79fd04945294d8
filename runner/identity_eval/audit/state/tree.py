"""Walks and copies an agent's state folder, without ever writing to it."""

import hashlib
import os
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from identity_eval.core.errors import InputError
from identity_eval.core.schema import digest

MAX_ENTRIES = 200_000
MAX_FOLDER_DEPTH = 64
SQLITE_LOGS = ("-wal", "-journal")

_SQLITE_MAGIC = b"SQLite format 3\0"
_QUIET_COPY_TRIES = 5


@dataclass(frozen=True)
class Entry:
    path: Path
    # Relative to the root; empty for the root itself.
    parts: tuple[str, ...]
    # A link leads to something that the walk reaches anyway.
    kind: Literal["file", "folder", "link", "unlisted"]


def walk(root: Path) -> Iterator[Entry]:
    """Yield every file and folder under the root.

    Links that lead out of the root are followed. Sockets, pipes and dead links are skipped, because they hold
    no state.
    """
    inside = root.resolve()
    pending: list[tuple[Path, tuple[str, ...]]] = [(root, ())]
    for _ in range(MAX_ENTRIES):
        if not pending:
            return
        path, parts = pending.pop()
        if len(parts) > MAX_FOLDER_DEPTH:
            raise InputError(f"{root}: folders are nested deeper than the limit of {MAX_FOLDER_DEPTH}")
        if parts and path.is_symlink() and path.exists():
            if path.resolve().is_relative_to(inside):
                yield Entry(path, parts, "link")
                continue
            if inside.is_relative_to(path.resolve()):
                raise InputError(f"{path}: this link leads to a folder that holds the state folder itself")
        if path.is_file():
            yield Entry(path, parts, "file")
        elif path.is_dir():
            try:
                names = sorted((child.name for child in path.iterdir()), reverse=True)
            except FileNotFoundError:
                continue
            except OSError:
                yield Entry(path, parts, "unlisted")
                continue
            yield Entry(path, parts, "folder")
            pending += [(path / name, (*parts, name)) for name in names]
    raise InputError(f"{root}: more than the limit of {MAX_ENTRIES:,} files and folders")


def copy_tree(source: Path, target: Path) -> None:
    """Copy a folder.

    No link in the copy leads out of it, so writing to the copy cannot change the original.
    """
    if target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{source}: holds the temporary folder that it would be copied to")
    for entry in walk(source):
        copy = target.joinpath(*entry.parts)
        # A running agent may remove a file between the listing and the copy.
        with suppress(FileNotFoundError):
            if entry.kind == "unlisted":
                raise InputError(f"{entry.path}: cannot list this folder, so the state cannot be copied")
            if entry.kind == "folder":
                copy.mkdir(parents=True, exist_ok=True)
            elif entry.kind == "link":
                linked = target / entry.path.resolve().relative_to(source.resolve())
                copy.symlink_to(os.path.relpath(linked, copy.parent))
            elif not belongs_to_database(entry.path):
                (copy_database if is_database(entry.path) else shutil.copyfile)(entry.path, copy)
                was = entry.path.stat()
                copy.chmod(stat.S_IMODE(was.st_mode) | stat.S_IWUSR)
                os.utime(copy, ns=(was.st_atime_ns, was.st_mtime_ns))


def copy_database(source: Path, target: Path) -> None:
    """Copy a SQLite database and its log as bytes.

    Opening the original would make SQLite write files beside it.
    """
    source = source.resolve()
    for _ in range(_QUIET_COPY_TRIES):
        before = _database_signature(source)
        shutil.copyfile(source, target)
        for suffix in SQLITE_LOGS:
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{source}{suffix}", f"{target}{suffix}")
        if _database_signature(source) == before:
            return
        for suffix in ("", *SQLITE_LOGS):
            Path(f"{target}{suffix}").unlink(missing_ok=True)
    # It is never still, so only a reader's lock gives one moment of it.
    with (
        closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as original,
        closing(sqlite3.connect(target)) as copy,
    ):
        original.backup(copy)


def is_database(path: Path) -> bool:
    return _head(path, len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def belongs_to_database(path: Path) -> bool:
    """Return whether this is a SQLite log or shared-memory file, which has no meaning without its database."""
    name, _, suffix = path.name.rpartition("-")
    return bool(name) and f"-{suffix}" in (*SQLITE_LOGS, "-shm") and is_database(path.with_name(name))


def content_digest(root: Path) -> str:
    """Hash the content of a file or a folder.

    SQLite's shared-memory files are left out, because even a read changes them.
    """
    return digest(
        [
            (entry.parts, _file_digest(entry.path) if entry.kind == "file" else entry.kind)
            for entry in walk(root)
            if not entry.path.name.endswith("-shm")
        ]
    )


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _database_signature(path: Path) -> tuple[object, ...]:
    """Return values that change when the main file is written or the log restarts.

    Appending to the log does not change them, because it is safe during a copy.
    """
    status = path.stat()
    return status.st_mtime_ns, status.st_size, _head(path, 100), _head(Path(f"{path}-wal"), 32)


def _head(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except (FileNotFoundError, IsADirectoryError):
        return b""
