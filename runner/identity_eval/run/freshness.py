"""Decides which commands ask their subject again, since an agent can change where no fingerprint looks.

A strict command does, unless the subject is pinned, or the command only resumes an unfinished one, or only its
scoring and gates are new. It does so by moving the cell's `since`, before which no reply of the subject counts.
"""

import glob
from dataclasses import replace

from identity_eval.agents.external.python.arm import PythonArm
from identity_eval.core.schema import digest
from identity_eval.run.cell import Cell
from identity_eval.store.folder import RunFolder
from identity_eval.store.measurements import Asking


def with_freshness(cell: Cell, now: int) -> Cell:
    """Return the cell with the `since` that this command needs."""
    arm = cell.study.arm
    # No fingerprint can tell every two callables apart, and `require_pass` gates on them without `strict`.
    is_callable = isinstance(arm, PythonArm) and arm.is_in_memory
    if is_pinned(cell) or not (cell.settings.strict or is_callable):
        return cell
    if is_callable or is_repeated(cell):
        return replace(cell, since=now)
    return replace(cell, since=max((one.since for one in _askings_to_go_on_from(cell)), default=now))


def is_repeated(cell: Cell) -> bool:
    """Say whether a command with the same scoring and gates has finished on this cell before."""
    return _gating(cell) in Asking.of(cell.folder).finished


def is_new_measurement(cell: Cell) -> bool:
    return cell.since > Asking.of(cell.folder).since


def record_start(cell: Cell) -> None:
    """Record that a new measurement has begun, so that the same command resumes it."""
    others = tuple(one for one in Asking.of(cell.folder).finished if one != _gating(cell))
    cell.folder.path.mkdir(exist_ok=True)
    Asking(subject=cell.subject, since=cell.since, finished=others).write(cell.folder)


def record_finish(cell: Cell) -> None:
    stored = Asking.of(cell.folder)
    finished = tuple(sorted({*stored.finished, _gating(cell)}))
    Asking(subject=cell.subject, since=stored.since, finished=finished).write(cell.folder)


def is_pinned(cell: Cell) -> bool:
    arm, model = cell.study.arm, cell.settings.model
    if arm.abilities.pinned or not cell.lane.has_subject:
        return True
    return arm.abilities.uses_model and all(
        one.embedded for one in (model, *arm.other_models(model).values())
    )


def _askings_to_go_on_from(cell: Cell) -> list[Asking]:
    """Return the folder's own record, or else those of the runs that differ from it only in their scoring."""
    path = cell.folder.path
    folders = [path] if path.exists() else path.parent.glob(f"{glob.escape(path.name.rpartition('_')[0])}_*")
    found = (Asking.of(RunFolder(one)) for one in folders)
    return [one for one in found if one.subject == cell.subject]


def _gating(cell: Cell) -> str:
    # The scoring is part of the folder's name.
    return digest(cell.settings.thresholds, cell.settings.all_gates)[:16]
