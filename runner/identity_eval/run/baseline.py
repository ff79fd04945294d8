"""Gives a command its baseline, scored by the same scorers as its own runs. The baseline's folder never changes."""

from collections.abc import Sequence
from dataclasses import replace

from identity_eval.compare.runs import StoredRun
from identity_eval.config.comparison import load_baseline
from identity_eval.config.settings import Settings
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.tasks import no_progress
from identity_eval.models.gateway import Gateway
from identity_eval.report.terminal import bullet, say
from identity_eval.run.score import Scoring
from identity_eval.scoring.exam import Exams
from identity_eval.store.folder import metrics_of


async def scored_baseline(cells: Sequence[Settings], gateway: Gateway) -> list[StoredRun]:
    """Load the baseline of these cells. What another version of a scorer scored is scored again, in memory."""
    runs = load_baseline(cells[0].compare.baseline) if cells[0].compare.baseline else []
    current = {(cell.lane.name, entry.name, entry.version) for cell in cells for entry in cell.scorers}
    by_lane, exams = {cell.lane.name: cell for cell in reversed(cells)}, Exams(gateway, no_progress)

    async def scored(run: StoredRun, settings: Settings) -> StoredRun:
        stored, inputs = run.folder.scores(), run.folder.inputs()
        old = {
            name
            for name, one in stored.items()
            if one.outdated or (run.lane, name, one.version) not in current
        }
        if not (entries := [entry for entry in settings.scorers if entry.name in old]):
            return run
        gateway.seal_cache(inputs.sealed)
        try:
            scores = await Scoring(settings, inputs, gateway, exams, no_progress).scores_after(
                run.folder, entries
            )
        except (CellError, InputError) as error:
            say(bullet(f"The baseline {run.name} could not be scored again: {error}"), error=True)
            return run
        usage = {name: one for name, one in run.result.metrics.items() if name not in metrics_of(stored)}
        note = "The baseline was scored by another version of a scorer, so it was scored again, in memory."
        result = run.result.model_copy(update={"metrics": usage})
        return replace(StoredRun.of(run.folder, inputs, result, list(scores.values())), note=note)

    return [
        await scored(run, by_lane[run.lane]) if run.complete and run.lane in by_lane else run for run in runs
    ]
