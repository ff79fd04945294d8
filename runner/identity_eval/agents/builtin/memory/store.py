"""Stores everything that the memory agent keeps, in one file for each kind of store."""

from collections.abc import Iterable
from pathlib import Path
from typing import Generic, Literal, Self, TypeVar, get_args

from pydantic import ValidationError

from identity_eval.core.errors import CellError
from identity_eval.core.files import write_text
from identity_eval.core.schema import Frozen, explain_all

Surface = Literal["transcript", "memory_log", "semantic_index", "state_capture", "thoughts", "skills"]
SURFACES: tuple[Surface, ...] = get_args(Surface)


class MessagePair(Frozen):
    """Holds a message and the agent's reply to it."""

    message: str
    reply: str


class Memory(Frozen):
    kind: Literal["event", "journal", "note"]
    text: str


class EmbeddedText(Frozen):
    text: str
    embedder: str
    # Little-endian float16, in base64.
    vector: str


class StateSnapshot(Frozen):
    turns: int
    focus: str


class Thought(Frozen):
    text: str
    # What the agent had just heard. It shows where a thought came from, and no model reads it again.
    after: tuple[str, ...] = ()


class SkillRun(Frozen):
    skill: str
    output: str


class IngestRecord(Frozen):
    surface: Surface


Row = TypeVar("Row", bound=Frozen)


class Table(Generic[Row]):
    """Holds rows in memory. If it has a folder, it also writes them to a JSON Lines file."""

    def __init__(self, folder: Path | None, name: str, row: type[Row]) -> None:
        self._path = folder / f"{name}.jsonl" if folder else None
        self.rows: list[Row] = []
        if self._path and self._path.exists():
            for number, line in enumerate(self._path.read_bytes().splitlines(), 1):
                try:
                    self.rows.append(row.model_validate_json(line))
                except ValidationError as error:
                    raise CellError(f"{self._path}, line {number}: {explain_all(error.errors())}") from None

    def add(self, *rows: Row) -> None:
        if self._path and rows:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(_lines(rows))
        self.rows += rows

    def replace(self, row: Row) -> None:
        if self._path:
            write_text(self._path, _lines([row]))
        self.rows = [row]


class Store:
    def __init__(self, folder: Path | None) -> None:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self.transcript = Table(folder, "transcript", MessagePair)
        self.memory_log = Table(folder, "memory_log", Memory)
        self.semantic_index = Table(folder, "semantic_index", EmbeddedText)
        self.state_capture = Table(folder, "state_capture", StateSnapshot)
        self.thoughts = Table(folder, "thoughts", Thought)
        self.skills = Table(folder, "skills", SkillRun)
        self.ingest_log = Table(folder, "ingest_log", IngestRecord)

    @property
    def turns(self) -> int:
        return self.state_capture.rows[-1].turns if self.state_capture.rows else 0

    def copy(self) -> Self:
        """Return a copy of the rows that is held only in memory."""
        copy = type(self)(None)
        for name, table in vars(self).items():
            getattr(copy, name).add(*table.rows)
        return copy


def _lines(rows: Iterable[Frozen]) -> str:
    return "".join(f"{row.model_dump_json()}\n" for row in rows)
