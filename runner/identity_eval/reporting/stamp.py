"""Knowing that a report is up to date, which is much quicker than drawing it again."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from identity_eval.comparing.comparison import Sweep
from identity_eval.core.schema import digest
from identity_eval.core.storage import write_text

_FILE = ".report.stamp"
_PACKAGE = Path(__file__).parents[1]
_RUN_FILES = ("config.yaml", "inputs.json", "transcript.jsonl", "scores.json", "judge.scores.json")


class Stamp:
    """A hash of all that a folder's reports were drawn from, and of the reports themselves."""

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
        self._sources = digest(runs, len(sweep.runs), repr(sweep.rules), sweep.comparison, _installed_code())

    @property
    def holds(self) -> bool:
        with suppress(OSError, ValueError):
            return self._path.read_text(encoding="utf-8") == self._now()
        return False

    def write(self) -> None:
        write_text(self._path, self._now())

    def _now(self) -> str:
        return digest(self._sources, _hashes(self._reports))


def _hashes(paths: Iterable[Path]) -> list[str | None]:
    return [hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None for path in paths]


@cache
def _installed_code() -> int:
    """When the package last changed, since another version may draw the same runs differently."""
    files = (path for path in _PACKAGE.rglob("*.*") if path.suffix in (".py", ".html", ".css", ".js"))
    return max(path.stat().st_ctime_ns for path in files)
