"""Checks whether a folder's reports are up to date, which is much faster than writing them again."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from identity_eval.compare.comparison import Sweep
from identity_eval.core.files import write_text
from identity_eval.core.schema import digest

_FILE = ".report.stamp"
_PACKAGE = Path(__file__).parents[1]
_RUN_FILES = (
    "config.yaml",
    "inputs.json",
    "transcript.jsonl",
    "scores.json",
    "judge.scores.json",
    "collection.json",
    "timing.json",
)


class Stamp:
    """A stored hash of a folder's reports and of everything that they were made from."""

    def __init__(self, sweep: Sweep, folder: Path, reports: Sequence[str]) -> None:
        self._path = folder / _FILE
        self._reports = [folder / name for name in reports]
        runs = [
            (
                run.folder.path,
                run.collected_at,
                run.result,
                _hashes(run.folder.path / name for name in _RUN_FILES),
            )
            for run in (*sweep.runs, *(sweep.baseline or ()))
        ]
        self._sources = digest(runs, len(sweep.runs), repr(sweep.rules), sweep.comparison, _code_changed_at())

    @property
    def is_current(self) -> bool:
        """Whether the reports and their sources are unchanged since the last `write`."""
        with suppress(OSError, ValueError):
            return self._path.read_text(encoding="utf-8") == self._current_hash()
        return False

    def write(self) -> None:
        write_text(self._path, self._current_hash())

    def _current_hash(self) -> str:
        return digest(self._sources, _hashes(self._reports))


def _hashes(paths: Iterable[Path]) -> list[str | None]:
    return [hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None for path in paths]


@cache
def _code_changed_at() -> int:
    """Return when the package's files last changed, since other code may give another report."""
    files = (path for path in _PACKAGE.rglob("*.*") if path.suffix in (".py", ".html", ".css", ".js"))
    return max(path.stat().st_ctime_ns for path in files)
