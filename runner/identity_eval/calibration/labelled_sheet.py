"""A sheet that has come back from its coders, dealt out to the runs and scorers that its rows came from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from identity_eval.calibration.correcting import Labels
from identity_eval.calibration.first_release import items_with_their_rows, stored_items
from identity_eval.calibration.labels import LabelledText, read_labels
from identity_eval.calibration.replay import Replay, Row
from identity_eval.calibration.sheet import SHEET_ID
from identity_eval.core.errors import InputError
from identity_eval.results.folder import RunFolder
from identity_eval.stats.correction import FEWEST_LABELS


@dataclass(frozen=True)
class DealtSheet:
    """`labels` has each run and scorer with a row on the sheet, even where none of its rows is labelled."""

    labels: dict[RunFolder, dict[str, Labels]]
    # Labelled rows that belong to none of these runs.
    strays: int


async def deal_sheet(path: Path, scale: tuple[float, float], replays: Sequence[Replay]) -> DealtSheet:
    """Refuses a sheet that could correct nothing."""
    texts = _by_id(read_labels(path, scale), path)
    labels: dict[RunFolder, dict[str, Labels]] = {}
    found: set[str] = set()
    rows_in_runs = 0
    for replay in replays:
        rows = await replay.rows()
        on_sheet = {row.id: texts[row.id] for row in rows if row.id in texts}
        on_sheet = on_sheet or await _by_first_release_ids(replay, texts)
        if on_sheet:
            labelled = {name: text for name, text in on_sheet.items() if text.labels}
            own = {name: fmean(text.labels.values()) for name, text in labelled.items()}
            labels.setdefault(replay.folder, {})[replay.entry.name] = own
            found |= {text.id for text in labelled.values()}
            rows_in_runs += len(rows)
    strays = [text for text in texts.values() if text.labels and text.id not in found]
    if not found:
        raise InputError(
            f"{path}, line {strays[0].line}: no judge rated this text in these runs, nor any other that is labelled. "
            "The sheet is from other runs, from a scorer with no judge, or from before the question changed"
        )
    if len(found) < min(FEWEST_LABELS, rows_in_runs):
        raise InputError(
            f"{path}: too few labels. These runs have {len(found)}, and a correction takes at least "
            f"{min(FEWEST_LABELS, rows_in_runs)}; 20 or more give a sound interval"
        )
    return DealtSheet(labels, len(strays))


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


async def _by_first_release_ids(replay: Replay, texts: Mapping[str, LabelledText]) -> dict[str, LabelledText]:
    """Those ids do not depend on the reply, so another run in a folder of the same name has them too."""
    if not any(stored.sheet_id in texts for stored in stored_items(replay)):
        return {}
    linked = [(texts.get(stored.sheet_id), row) for stored, row in await items_with_their_rows(replay)]
    on_sheet = [(text, row) for text, row in linked if text]
    return {row.id: text for text, row in on_sheet} if all(_shows(*pair) for pair in on_sheet) else {}


def _shows(text: LabelledText, row: Row) -> bool:
    """Loosely, since names were hidden and a spreadsheet may have changed the spacing and the accents."""
    *_, rated = row.quoted.values()
    return _words(text.text) - {"name"} <= _words(rated)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))
