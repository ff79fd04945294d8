"""Reads a labelled sheet, and assigns each row to the run and scorer that it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from identity_eval.core.errors import InputError
from identity_eval.labels.conversations import QUESTION, Conversations, kept_by_majority
from identity_eval.labels.correcting import Labels, with_corrections
from identity_eval.labels.labels import LabelledText, read_labels
from identity_eval.labels.replay import Replay
from identity_eval.labels.sheet import SHEET_ID
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import ReviewLabels
from identity_eval.stats.correction import FEWEST_LABELS
from identity_eval.store.folder import RunFolder, Scored


@dataclass(frozen=True)
class AssignedLabels:
    """Holds a sheet's labels by run and scorer.

    Each one with a row on the sheet is present, even if it has no label.
    """

    labels: dict[RunFolder, dict[str, Labels | ReviewLabels]]
    # Labelled rows that belong to none of these runs.
    unmatched: int


async def assign_labels(path: Path, scale: tuple[float, float], replays: Sequence[Replay]) -> AssignedLabels:
    """Read a sheet and assign its labels to these runs. Raise `InputError` if it could not correct anything."""
    texts = _by_id(read_labels(path, scale, await questions_by_id(replays)), path)
    labels: dict[RunFolder, dict[str, Labels | ReviewLabels]] = {}
    found: set[str] = set()
    rows_in_runs = 0
    for replay in replays:
        conversations = Conversations(replay)
        if whole := conversation_labels(conversations, list(texts.values()), path):
            labels.setdefault(replay.folder, {})[replay.entry.name] = whole[0]
            found |= {texts[name].id for name in whole[1] if texts[name].labels}
            rows_in_runs += len(conversations.flagged)
            continue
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
            "The sheet is from other runs, from a scorer with no judge, "
            "or from before the question or the judge changed"
        )
    if len(found) < min(FEWEST_LABELS, rows_in_runs):
        raise InputError(
            f"{path}: too few labels. These runs have {len(found)}, and a correction takes at least "
            f"{min(FEWEST_LABELS, rows_in_runs)}; 20 or more give a sound interval"
        )
    return AssignedLabels(labels, len(unmatched))


async def corrected_by(replay: Replay, labels: Labels | ReviewLabels) -> Scored:
    """Return the scores as labels of either kind correct them."""
    if isinstance(labels, ReviewLabels):
        return Conversations(replay).corrected(labels)
    return await with_corrections(replay, labels)


async def questions_by_id(replays: Sequence[Replay]) -> Callable[[str], Dimension | None]:
    """Return a function that gives the question on a sheet's row. Any other id gets the only question, if any."""
    rated = {row.id: row.dimension for replay in replays for row in await replay.rows()}
    asked = list({question.question: question for question in rated.values()}.values())
    whole = {name: QUESTION for replay in replays for name in Conversations(replay).known_ids}
    return lambda name: whole.get(name) or rated.get(name) or (asked[0] if len(asked) == 1 else None)


def conversation_labels(
    conversations: Conversations, texts: Sequence[LabelledText], path: Path
) -> tuple[ReviewLabels, set[str]] | None:
    """Return the run's labels of whole conversations and the ids of their rows, or None if the sheet has none."""
    found = conversations.on_sheet({text.id.lower(): kept_by_majority(text.labels) for text in texts})
    for text in texts:
        if found and text.id.lower() in found[1] and not text.yes_or_no:
            raise InputError(f"{path}, line {text.line}: a conversation takes yes (1) or no (0)")
    return found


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
