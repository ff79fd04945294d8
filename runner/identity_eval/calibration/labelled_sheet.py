"""Reads a labelled sheet, and assigns each row to the run and scorer that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from identity_eval.calibration.correcting import Labels
from identity_eval.calibration.labels import LabelledText, read_labels
from identity_eval.calibration.replay import Replay
from identity_eval.calibration.sheet import SHEET_ID
from identity_eval.core.errors import InputError
from identity_eval.results.folder import RunFolder
from identity_eval.stats.correction import FEWEST_LABELS


@dataclass(frozen=True)
class AssignedLabels:
    """Holds a sheet's labels by run and scorer.

    Each one with a row on the sheet is present, even if it has no label.
    """

    labels: dict[RunFolder, dict[str, Labels]]
    # Labelled rows that belong to none of these runs.
    unmatched: int


async def assign_labels(path: Path, scale: tuple[float, float], replays: Sequence[Replay]) -> AssignedLabels:
    """Read a sheet and assign its labels to these runs. Raise `InputError` if it could not correct anything."""
    texts = _by_id(read_labels(path, scale), path)
    labels: dict[RunFolder, dict[str, Labels]] = {}
    found: set[str] = set()
    rows_in_runs = 0
    for replay in replays:
        rows = await replay.rows()
        on_sheet = {row.id: texts[row.id] for row in rows if row.id in texts}
        if not on_sheet:
            old_ids = await replay.legacy_sheet.match({name: text.text for name, text in texts.items()})
            on_sheet = {row_id: texts[old_id] for row_id, old_id in old_ids.items()}
        if on_sheet:
            labelled = {name: text for name, text in on_sheet.items() if text.labels}
            own = {name: fmean(text.labels.values()) for name, text in labelled.items()}
            labels.setdefault(replay.folder, {})[replay.entry.name] = own
            found |= {text.id for text in labelled.values()}
            rows_in_runs += len(rows)
    unmatched = [text for text in texts.values() if text.labels and text.id not in found]
    if not found:
        raise InputError(
            f"{path}, line {unmatched[0].line}: no judge rated this text in these runs, "
            "nor any other that is labelled. "
            "The sheet is from other runs, from a scorer with no judge, or from before the question changed"
        )
    if len(found) < min(FEWEST_LABELS, rows_in_runs):
        raise InputError(
            f"{path}: too few labels. These runs have {len(found)}, and a correction takes at least "
            f"{min(FEWEST_LABELS, rows_in_runs)}; 20 or more give a sound interval"
        )
    return AssignedLabels(labels, len(unmatched))


def _by_id(texts: Sequence[LabelledText], path: Path) -> dict[str, LabelledText]:
    by_id: dict[str, LabelledText] = {}
    for text in texts:
        name = text.id.lower()
        if not SHEET_ID.fullmatch(name):
            if text.labels:
                raise InputError(
                    f"{path}, line {text.line}: its id is not one that `identity-eval sheet` wrote"
                )
        elif by_id.setdefault(name, text) is not text:
            raise InputError(
                f"{path}, line {text.line}: duplicate id '{name}', first on line {by_id[name].line}"
            )
    return by_id
