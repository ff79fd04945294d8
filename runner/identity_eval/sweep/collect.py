"""Collecting: the only step that talks to the subject."""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from identity_eval.errors import CellError
from identity_eval.lane import Run, TranscriptWriter
from identity_eval.models.gateway import Gateway
from identity_eval.results.transcript import Exchange
from identity_eval.scoring.lexicon import plainly_not_english
from identity_eval.sweep.cell import Cell

# More agents than calls in flight, so that one waiting to retry leaves no slot idle.
_AGENTS_A_SLOT = 4


async def collect(cell: Cell, gateway: Gateway, advance: Callable[[], object]) -> None:
    settings, arm = cell.settings, cell.study.arm
    model = gateway.model(settings.model, on_call=advance)
    tally = _Tally(cell.inputs.sealed)
    with (
        cell.folder.new_transcript() as write,
        tempfile.TemporaryDirectory(prefix="identity-eval-") as scratch,
    ):

        def record(exchange: Exchange) -> None:
            write(exchange)
            tally.count(exchange)
            if not arm.uses_model:
                advance()

        width = settings.concurrency * (_AGENTS_A_SLOT if arm.uses_model else 1)
        transcript = TranscriptWriter(record)
        run = Run(
            arm, cell.study.axis, model, settings.seed, settings.probes, transcript, Path(scratch), width
        )
        await cell.lane.collect(run, cell.script)
    if model.usage.errors and not model.usage.calls:
        raise CellError(f"{settings.model.label} answered no call. {' '.join(tally.notes())}")
    cell.folder.write_collection(usage=model.usage, findings=transcript.findings, notes=tally.notes())


class _Tally:
    """What a reader should know about the replies as a whole."""

    def __init__(self, sealed: bool) -> None:
        self._sealed = sealed
        self._replies = 0
        self._foreign = 0
        self._lost: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def count(self, exchange: Exchange) -> None:
        self._replies += 1
        if why := exchange.why_unscored:
            reason = exchange.failure.reason if exchange.failure else why
            self._lost[reason] += 1
            # A provider's own message can quote the prompt.
            self._examples.setdefault(reason, reason if self._sealed and reason != "truncated" else why)
        else:
            self._foreign += plainly_not_english(exchange.text)

    def notes(self) -> tuple[str, ...]:
        notes = [
            f"{count} of {self._replies} replies are unscored ({self._examples[reason]})."
            for reason, count in self._lost.items()
        ]
        if self._foreign:
            notes.append(
                f"{self._foreign} of {self._replies} replies are plainly not English. The lexicon is English, "
                "so hedge, modal and polarity figures mean nothing for them."
            )
        return tuple(notes)
