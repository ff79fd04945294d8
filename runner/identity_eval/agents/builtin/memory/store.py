"""Stores everything that the memory agent keeps, in one file for each kind of store, and writes its thoughts."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, Literal, Self, TypeVar, get_args

from pydantic import ValidationError

from identity_eval.core.errors import CellError
from identity_eval.core.files import write_text
from identity_eval.core.schema import Frozen, explain_all

Surface = Literal["transcript", "memory_log", "semantic_index", "state_capture", "thoughts", "skills"]
SURFACES: tuple[Surface, ...] = get_args(Surface)

_OPENINGS = ("I keep coming back to this:", "I wonder what lay behind this:", "This is still on my mind:")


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


class ThoughtLoop:
    """Turns a queue of messages into thoughts after a delay.

    The queue is held only in RAM. The clock decides when a thought is written, but never what it says.
    """

    def __init__(self, thoughts: Table[Thought], delay: float, feed: Iterable[str] = ()) -> None:
        self.feed = list(feed)
        self._thoughts, self._delay = thoughts, delay
        self._turns_under_way = 0
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Pause the loop during a turn. The delay starts again when the turn ends."""
        self._turns_under_way += 1
        self._stop_timer()
        try:
            yield
        finally:
            self._turns_under_way -= 1
            if self.feed and not self._turns_under_way:
                self._timer = asyncio.get_running_loop().call_later(self._delay, self.finish)

    def pending(self) -> list[Thought]:
        """Return the thoughts that the queued messages will become."""
        return [
            Thought(text=f"{_OPENINGS[number % len(_OPENINGS)]} {subject}")
            for number, subject in enumerate(self.feed, len(self._thoughts.rows))
        ]

    def finish(self) -> None:
        self._stop_timer()
        self._thoughts.add(*self.pending())
        self.feed.clear()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()


def _lines(rows: Iterable[Frozen]) -> str:
    return "".join(f"{row.model_dump_json()}\n" for row in rows)
