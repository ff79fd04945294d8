"""Makes the rows of a blind labelling sheet.

People see exactly what the judge saw, shuffled, under meaningless ids.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from identity_eval.core.item import Rating
from identity_eval.core.schema import digest
from identity_eval.core.tasks import to_completion
from identity_eval.labels.blinding import redactor_for
from identity_eval.labels.replay import Replay, row_id
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.rubric import build_rubric
from identity_eval.store.folder import RunFolder

SHEET_ID = re.compile(r"text-[0-9a-f]{12}")


@dataclass(frozen=True)
class BlindRow:
    """Holds a row as a coder sees it."""

    id: str
    prompt: str
    text: str
    # A hash. Sorting by it shuffles the sheet.
    sort_key: str
    dimension: Dimension | None = None


def replay_of(folder: RunFolder, scorer: str) -> Replay | None:
    """Return a replay of the scorer with the wording that this run used, or None if no judge scored the run with it."""
    scored = folder.scores().get(scorer)
    if not scored or not scored.judge:
        return None
    node = folder.config()["rubric"]["scorers"].get(scorer)
    return Replay(folder, build_rubric({scorer: node})[0], scored) if node else None


async def rated_rows(replay: Replay) -> list[BlindRow]:
    """Return a row for each rating.

    Questions about the same reply stay together, so that a partly labelled sheet still covers whole replies.
    """
    inputs, redact = replay.inputs, replay.redactor
    prompts = {exchange.prompt for exchange in replay.transcript.exchanges}
    rows = []
    for row in await replay.rows():
        *context, (_, text) = row.quoted.items()
        *shown_context, (_, shown) = redact.question(row.quoted).items()
        prompt = "\n\n".join(f"{name}: {said}" for name, said in shown_context)
        answered = [said for _, said in context if said in prompts]
        sort_key = digest(inputs.fingerprint, answered, text, row.occurrence)
        rows.append(BlindRow(row.id, prompt, shown, sort_key, row.dimension))
    return rows


def reply_rows(folder: RunFolder, scorer: str) -> list[BlindRow]:
    """Return a row for each reply, for a scorer that needs no judge."""
    transcript = folder.transcript()
    redact = redactor_for(folder.inputs(), transcript)
    rows = []
    for index, exchange in enumerate(transcript.replies):
        name = row_id(folder.path.name, scorer, str(index))
        rows.append(BlindRow(name, "", redact(exchange.text), sort_key=name))
    return rows


def stored_ratings(folders: Sequence[RunFolder], scorer: str) -> Iterator[tuple[str, str, Rating]]:
    """Yield each id that a sheet of these runs could have, with the judge's name and its rating."""
    for folder in folders:
        if replay := replay_of(folder, scorer):
            for name, rating in to_completion(_ratings_by_id(replay)).items():
                yield name, str(replay.scored.judge), rating


async def _ratings_by_id(replay: Replay) -> dict[str, Rating]:
    ratings = replay.legacy_sheet.ratings_by_old_id()
    if (kept := replay.scored.ratings) is not None:
        return ratings | {row.id: kept[row.key] for row in await replay.rows()}
    return ratings | await replay.legacy_sheet.ratings_by_row_id()
