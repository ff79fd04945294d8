"""One command from start to end, for the command line and for Python alike."""

import asyncio
from collections.abc import Coroutine, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

from identity_eval.config.comparison import check_comparison
from identity_eval.config.compose import Sources, composing
from identity_eval.core.errors import InputError
from identity_eval.core.schema import digest
from identity_eval.core.sealing import count_opening
from identity_eval.core.tasks import to_completion
from identity_eval.models.budget import move_ledger
from identity_eval.reporting.terminal import bullet, progress, say, streams_are_joined
from identity_eval.results.result import Result
from identity_eval.sweep.cautions import judge_cautions
from identity_eval.sweep.cell import Cell, plan_cells
from identity_eval.sweep.estimate import Work, agent_work, check_ready, estimate_text, exam_work, work_left
from identity_eval.sweep.execute import needs_collecting, open_gateway, run_cells
from identity_eval.sweep.launch import launch
from identity_eval.sweep.outcome import CellResult, Outcome
from identity_eval.sweep.prepare import prepare
from identity_eval.sweep.publish import Show, publish
from identity_eval.sweep.reuse import reuse_note
from identity_eval.sweep.withdraw import withdraw_verdicts

_Calls = Coroutine[Any, Any, Any]
_Steps = Generator[_Calls, Any, Outcome]


def run_command(sources: Sources, show: Show) -> Outcome:
    """Run a command. Only model calls run on an event loop, so that Ctrl-C stops the other steps at once."""
    steps = _steps(sources, show)
    step = _resume(steps, None)
    while not isinstance(step, Outcome):
        step = _resume(steps, to_completion(step))
    return step


async def arun_command(sources: Sources, show: Show) -> Outcome:
    """Run a command on the caller's event loop. The steps that block run in a thread."""
    steps = _steps(sources, show)
    step = await asyncio.to_thread(_resume, steps, None)
    while not isinstance(step, Outcome):
        step = await asyncio.to_thread(_resume, steps, await step)
    return step


def _steps(sources: Sources, show: Show) -> _Steps:
    """Carry out a command. Each step that calls models is yielded, for the caller to run on its own loop."""
    cells = _planned(sources)
    if cells[0].settings.dry_run:
        return _estimated(cells, show)
    if any(cell.writer_calls for cell in cells):
        while_preparing = _ledger(cells)
        yield prepare(cells, while_preparing)
        cells = _planned(sources)
        # The sweep's id has changed with its materials, and their cost must still count on a resume.
        move_ledger(while_preparing, _ledger(cells))
    if cells[0].composed.uses_launcher:
        results = _launched(sources, cells)
    else:
        results = yield _measured(cells)
    return _published(cells, results, show)


def _resume(steps: _Steps, result: object) -> _Calls | Outcome:
    """Go on to the next step that calls models, or to the end."""
    try:
        return steps.send(result)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome


def _planned(sources: Sources) -> list[Cell]:
    with composing(sources) as composer:
        composed = composer.cells()
        cells = plan_cells(composed)
        check_comparison([cell.settings for cell in cells])
    # Cells that lack materials are planned, and announced, again once they have them.
    if cells[0].settings.dry_run or not any(cell.writer_calls for cell in cells):
        _announce(cells, repeats=len(composed) - len(cells))
    return cells


def _early_notes(cells: Sequence[Cell]) -> list[str]:
    """Return the notes of the results that are known before any model call."""
    notes = [note for cell in cells for note in cell.plan.notes]
    contents = [
        cell.inputs.factor_content
        for cell in cells
        if any(entry.judged and not entry.code_first for entry in cell.settings.scorers)
    ]
    return notes + [note for one in contents for note in judge_cautions(one["judge"], one["model"])]


def _announce(cells: Sequence[Cell], repeats: int) -> None:
    notes = _early_notes(cells)
    if repeats:
        notes.append(
            f"{repeats} cells differ from others only in a setting that their lane does not use, and run once."
        )
    if cells[0].settings.compare.margin and not cells[0].settings.compare.baseline:
        notes.append(
            "compare.margin has no effect here, because there is no compare.baseline to compare with."
        )
    reused = [cell for cell in cells if not needs_collecting(cell)]
    # An external agent's result has this among its own notes, which a sweep may not show.
    if reused and not (len(cells) == 1 and cells[0].is_external):
        notes.append(reuse_note(reused))
    for note in dict.fromkeys(notes):
        say(bullet(note), error=True)


def _estimated(cells: Sequence[Cell], show: Show) -> Outcome:
    text = estimate_text(cells)
    show(text)
    return Outcome((), text=text)


async def _measured(cells: Sequence[Cell]) -> list[Result]:
    settings = cells[0].settings
    calls = sum(part.calls for part in _ready_work(cells))
    steps = sum(work.turns + work.starts for work in map(agent_work, cells))
    openings = _open_output_folder(cells)
    withdraw_verdicts(cells)
    with progress(calls + steps) as advance:
        return await run_cells(cells, open_gateway(settings, _ledger(cells)), openings, advance)


def _launched(sources: Sources, cells: Sequence[Cell]) -> list[Result]:
    _ready_work(cells)
    withdraw_verdicts(cells)
    return launch(sources, cells, _open_output_folder(cells), _sweep_id(cells), _ledger(cells))


def _ready_work(cells: Sequence[Cell]) -> list[Work]:
    work = [part for cell in cells for part in work_left(cell)] + exam_work(cells)
    for part in work:
        check_ready(part.role, part.config, cells[0].settings.budget_usd)
    return work


def _sweep_id(cells: Sequence[Cell]) -> str:
    return digest(sorted(cell.folder.path.name for cell in cells))[:10]


def _ledger(cells: Sequence[Cell]) -> Path:
    """Return the file that records what the sweep has spent."""
    return cells[0].settings.output_dir / "spend" / f"{_sweep_id(cells)}.txt"


def _open_output_folder(cells: Sequence[Cell]) -> Mapping[str, int]:
    """Make the output folder. Return how often each sealed set has now been opened from it."""
    output_dir = cells[0].settings.output_dir
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"output_dir: cannot make the folder {output_dir}: {error.strerror}") from None
    sealed_sets = {cell.inputs.factor_content["script"] for cell in cells if cell.inputs.sealed}
    return {content: count_opening(output_dir, content) for content in sealed_sets}


def _published(cells: Sequence[Cell], results: Sequence[Result], show: Show) -> Outcome:
    located = [CellResult.of(result, cell.folder.path) for cell, result in zip(cells, results, strict=True)]
    seen = _early_notes(cells) if streams_are_joined() else ()
    return publish(located, cells[0].settings, show, regroup=True, seen=seen)
