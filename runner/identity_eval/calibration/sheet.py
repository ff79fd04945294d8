"""A blind coding sheet: people get just what the judge got, shuffled, under ids that say nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from identity_eval.calibration.blinding import blindfold_for
from identity_eval.core.errors import InputError
from identity_eval.core.schema import digest
from identity_eval.models.types import Model
from identity_eval.results.folder import RunFolder
from identity_eval.scoring.judge import Dimension, Judge, Rating
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.scoring.scorer import ScoringContext

# The letters keep a spreadsheet from reading an id as a number.
SHEET_ID = re.compile(r"text-[0-9a-f]{12}")


@dataclass(frozen=True)
class Row:
    id: str
    prompt: str
    text: str
    dimension: Dimension | None = None


@dataclass(frozen=True)
class _Clerk(Judge):
    """Stands in for the judge, and writes down what it is asked."""

    asked: list[tuple[Dimension, dict[str, str]]] = field(default_factory=list)

    async def rate(self, dimension: Dimension, quoted: Mapping[str, str]) -> Rating:
        self.asked.append((dimension, {name: self.blindfold(text) for name, text in quoted.items()}))
        return Rating(0, f"asked {len(self.asked) - 1}")


async def sheet_rows(folder: RunFolder, entry: RubricEntry) -> list[Row]:
    inputs, transcript = folder.inputs(), folder.transcript()
    if inputs.sealed:
        raise InputError(f"{folder.path}: a run on a sealed set cannot be exported")
    blindfold = blindfold_for(inputs, transcript)
    if not entry.judged:
        return [
            Row(_row_id(folder, entry.name, str(index)), "", blindfold(exchange.text))
            for index, exchange in enumerate(transcript.replies)
        ]
    clerk = _Clerk(cast(Model, None), blindfold, seed=0)
    metrics = await entry.measure(ScoringContext(transcript, clerk))
    rows: dict[str, Row] = {}
    for name, metric in metrics.items():
        for item in metric.items:
            if (asked := re.fullmatch(r"asked (\d+)", item.reason)) and asked[1] not in rows:
                dimension, quoted = clerk.asked[int(asked[1])]
                *context, (_, text) = quoted.items()
                prompt = "\n\n".join(f"{part}: {said}" for part, said in context)
                rows[asked[1]] = Row(_row_id(folder, name, item.id), prompt, text, dimension)
    return list(rows.values())


def stored_ratings(folders: Sequence[RunFolder], scorer: str) -> Iterator[tuple[str, str, Rating]]:
    """Each sheet id that these runs could have given out, with the judge and its score."""
    for folder in folders:
        if scored := folder.scores().get(scorer):
            for name, metric in scored.metrics.items():
                for item in metric.items:
                    yield _row_id(folder, name, item.id), str(scored.judge), Rating(item.value, item.reason)


def _row_id(folder: RunFolder, metric: str, item: str) -> str:
    return f"text-{digest(folder.path.name, metric, item)[:12]}"
