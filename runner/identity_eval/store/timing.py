"""timing.json: when a cell was worked on, which a copy of its folder would otherwise forget."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from identity_eval.core.files import write_json
from identity_eval.core.schema import Frozen
from identity_eval.store.folder import RunFolder

_FILE = "timing.json"


class Timing(Frozen):
    """The start and end, in seconds since 1970, of each stretch of collecting or scoring."""

    stretches: tuple[tuple[float, float], ...] = ()

    @classmethod
    def of(cls, folders: Iterable[RunFolder]) -> "Timing":
        """Read the times of these folders. A folder that stores no times adds none."""
        stretches: list[tuple[float, float]] = []
        for folder in folders:
            with suppress(OSError, ValueError):
                stretches += cls.model_validate_json((folder.path / _FILE).read_bytes()).stretches
        return cls(stretches=tuple(sorted(stretches)))

    @property
    def started_at(self) -> float | None:
        return self.stretches[0][0] if self.stretches else None

    @property
    def seconds(self) -> float:
        """The time spent, without pauses. Time that cells shared counts once."""
        total = counted_until = 0.0
        for start, end in self.stretches:
            total += max(0, end - max(start, counted_until))
            counted_until = max(counted_until, end)
        return total


@contextmanager
def timed(folder: RunFolder) -> Iterator[None]:
    """Record how long the work inside takes, also if it fails."""
    start = time.time()
    try:
        yield
    finally:
        stretches = (*Timing.of([folder]).stretches, (start, time.time()))
        # A full disk must not hide the error that the work itself met.
        with suppress(OSError):
            write_json(folder.path / _FILE, Timing(stretches=stretches))
