"""Keeps every finished measurement of a run.

The run folder's own files are those of the latest one. Before they change, they are copied to `measurements/N`,
which is a run folder itself.
"""

import shutil
from contextlib import suppress

from identity_eval.core.files import write_json
from identity_eval.core.schema import Frozen
from identity_eval.core.text.formatting import listed
from identity_eval.store.folder import MEASUREMENTS, RunFolder
from identity_eval.store.result import EarlierMeasurement

_ASKING = "asking.json"
# The files for CI are left out, so that no search for them finds an old verdict.
_KEPT_SUFFIXES = (".json", ".jsonl", ".yaml", ".html")


class Asking(Frozen):
    """asking.json: which of the subject's replies are fresh enough for this run."""

    # A hash of all the settings but those that score and gate.
    subject: str = ""
    # Replies from before this `command_time` are asked for again. With 0, any cached reply will do.
    since: int = 0
    # A hash of the scoring and gates of each command that has finished on this folder.
    finished: tuple[str, ...] = ()

    @classmethod
    def of(cls, folder: RunFolder) -> "Asking":
        with suppress(OSError, ValueError):
            return cls.model_validate_json((folder.path / _ASKING).read_bytes())
        return cls()

    def write(self, folder: RunFolder) -> None:
        if self != Asking.of(folder):
            write_json(folder.path / _ASKING, self)


def kept(folder: RunFolder) -> dict[int, RunFolder]:
    """Return the kept measurements by their numbers, the oldest first."""
    paths = (path for path in folder.path.glob(f"{MEASUREMENTS}/*") if path.name.isdecimal())
    return {int(path.name): RunFolder(path) for path in sorted(paths, key=lambda path: int(path.name))}


def next_number(folder: RunFolder) -> int:
    return max(kept(folder), default=0) + 1


def keep(folder: RunFolder) -> None:
    """Copy the folder's measurement, with its scores and labels, if it is finished. The caller holds the lock."""
    if not (_is_finished(folder) and (collection := folder.collection())):
        return
    target = folder.path / MEASUREMENTS / str(collection.measurement)
    partial = target.with_name(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    for path in folder.path.iterdir():
        if path.suffix in _KEPT_SUFFIXES and path.name != _ASKING:
            shutil.copy2(path, partial)
    # It was kept before if it was scored again.
    shutil.rmtree(target, ignore_errors=True)
    partial.rename(target)


def last_finished(folder: RunFolder) -> RunFolder:
    """Return the latest finished measurement, or the folder itself if it has none."""
    return next(filter(_is_finished, [folder, *reversed(kept(folder).values())]), folder)


def earlier_than(folder: RunFolder, number: int) -> tuple[EarlierMeasurement, ...]:
    return tuple(
        EarlierMeasurement(
            number=own,
            verdict=result.verdict,
            broke=tuple(rule.name for rule in result.rules if rule.outcome == "broke"),
        )
        for own, one in kept(folder).items()
        if own < number and (result := one.result())
    )


def earlier_breaks(earlier: tuple[EarlierMeasurement, ...]) -> str:
    """Say what failed or broke in these measurements. The text is empty if nothing did."""
    if not (bad := [one for one in earlier if one.verdict == "fail" or one.broke]):
        return ""
    rules = list(dict.fromkeys(f"'{name}'" for one in bad for name in one.broke))
    what = f"broke the rule{'s' * (len(rules) > 1)} {listed(rules)}" if rules else "failed"
    which = "An earlier measurement" if len(bad) == 1 else f"{len(bad)} earlier measurements"
    return (
        f"{which} of the same settings {what} (see {MEASUREMENTS}/{bad[-1].number} in the run folder). "
        "Unless the agent was mended since, that can happen again."
    )


def _is_finished(folder: RunFolder) -> bool:
    result = folder.result()
    return result is not None and result.status == "complete"
