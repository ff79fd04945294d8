"""One command from start to end, for the command line and for Python alike."""

import asyncio
import shlex
from collections.abc import Coroutine, Generator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from identity_eval.config.comparison import check_comparison
from identity_eval.config.compose import Sources, composing
from identity_eval.config.overrides import quoted
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.schema import digest
from identity_eval.core.sealing import count_opening
from identity_eval.core.tasks import to_completion
from identity_eval.models.budget import move_ledger
from identity_eval.models.usage import command_time
from identity_eval.report.export import sweep_folder_named, withdraw_reports
from identity_eval.report.terminal import bullet, progress, say, streams_are_joined
from identity_eval.run.cell import Cell, plan_cell, plan_cells
from identity_eval.run.conclude import judge_cautions
from identity_eval.run.estimate import agent_work, check_ready, estimate_text, exam_work, work_left
from identity_eval.run.execute import (
    has_work_left,
    lock_of,
    needs_collecting,
    open_gateway,
    reuse_note,
    run_cells,
    withdraw_verdict,
)
from identity_eval.run.freshness import (
    is_new_measurement,
    is_repeated,
    record_finish,
    record_start,
    with_freshness,
)
from identity_eval.run.launch import WORKERS_LEDGER, launch
from identity_eval.run.outcome import CellResult, Outcome
from identity_eval.run.prepare import prepare, rules_text
from identity_eval.run.publish import Show, baseline_for, publish
from identity_eval.store.result import Result

_MOST_PASSES = 3

_Calls = Coroutine[Any, Any, Any]
_Steps = Generator[_Calls, Any, Outcome]


def _steps(sources: Sources, show: Show, only_draft: bool = False) -> _Steps:
    """Carry out a command. Each step that calls models is yielded, for the caller to run on its own loop."""
    # 1. Plan the cells.
    cells = _planned(sources, is_first=True)
    if cells[0].settings.dry_run:
        previews = dict.fromkeys(cell.plan.preview for cell in cells if cell.plan.preview)
        text = "\n\n".join([*previews, estimate_text(cells, "Nothing was called or written.")])
        show(text)
        return Outcome((), text=text)

    # 2. Write the materials that are missing, and plan again with them.
    # In a sweep, what is written for one cell can give an earlier one more to do.
    for _ in range(_MOST_PASSES):
        if not any(cell.preparing for cell in cells):
            break
        while_preparing = _ledger(cells)
        yield prepare(cells, while_preparing)
        cells = _planned(sources)
        # The sweep's id has changed with its materials, and their cost must still count on a resume.
        move_ledger(while_preparing, _ledger(cells))
    if any(cell.preparing for cell in cells):
        raise CellError("the lane's materials are still incomplete after they were written")
    if only_draft:
        text = f"{rules_text(cells)}\n\n{estimate_text(cells, 'The agent has not been tested yet.')}"
        show(text)
        return Outcome((), text=text)

    # 3. Collect, score and conclude each cell.
    calls = _check_ready(cells)
    openings = _open_output_folder(cells)
    _withdraw_verdicts(cells)
    _start_measuring(cells)
    if cells[0].composed.uses_launcher:
        results = launch(sources, cells, openings, _sweep_id(cells), _ledger(cells))
    else:
        results = yield _run_here(cells, openings, calls)
    if all(result.status == "complete" for result in results):
        for cell in cells:
            record_finish(cell)

    # 4. Compare the results and report them.
    located = [CellResult.of(result, cell.folder.path) for cell, result in zip(cells, results, strict=True)]
    seen = _early_notes(cells) if streams_are_joined() else ()
    settings = [cell.settings for cell in cells]
    baseline = (yield baseline_for(settings, _ledger(cells))) if settings[0].compare.baseline else None
    return publish(located, settings[0], show, regroup=True, seen=seen, baseline=baseline)


def run_command(sources: Sources, show: Show, only_draft: bool = False) -> Outcome:
    """Run a command. Only model calls run on an event loop, so that Ctrl-C stops the other steps at once."""
    steps = _steps(sources, show, only_draft)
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


def _resume(steps: _Steps, result: object) -> _Calls | Outcome:
    """Go on to the next step that calls models, or to the end."""
    try:
        return steps.send(result)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome


def _planned(sources: Sources, is_first: bool = False) -> list[Cell]:
    with composing(sources) as composer:
        composed = composer.cells(plan_cell)
        now = command_time()
        cells = [with_freshness(cell, now) for cell in plan_cells(composed)]
        check_comparison([cell.settings for cell in cells])
    # Cells that lack materials are planned, and announced, again once they have them.
    if cells[0].settings.dry_run or not any(cell.preparing for cell in cells):
        _announce(cells, len(composed) - len(cells), composer.notes)
    if composer.timed_folder_key and is_first and not cells[0].settings.dry_run:
        # Said at the start, since a command that is killed can say nothing.
        folder = shlex.quote(f"{composer.timed_folder_key}={quoted(str(cells[0].settings.output_dir))}")
        say(bullet("The output folder is named after the time, so the same command starts anew."), error=True)
        say(f"  To resume this one, add {folder}", error=True)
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


def _announce(cells: Sequence[Cell], repeats: int, on_lanes: Sequence[str]) -> None:
    notes = [*on_lanes, *_early_notes(cells)]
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


def _check_ready(cells: Sequence[Cell]) -> int:
    """Refuse a model that is needed and cannot be called. Return how many calls are left to make."""
    work = [part for cell in cells for part in work_left(cell)] + exam_work(cells)
    for part in work:
        check_ready(part.role, part.config, cells[0].settings.budget_usd)
    return sum(part.calls for part in work)


def _open_output_folder(cells: Sequence[Cell]) -> Mapping[str, int]:
    """Make the output folder. Return how often each sealed set has now been opened from it."""
    output_dir = cells[0].settings.output_dir
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"output_dir: cannot make the folder {output_dir}: {error.strerror}") from None
    sealed_sets = {cell.inputs.factor_content["script"] for cell in cells if cell.inputs.sealed}
    return {content: count_opening(output_dir, content) for content in sealed_sets}


def _withdraw_verdicts(cells: Sequence[Cell]) -> None:
    """Withdraw the verdict of each cell that has work left, and that of their sweep."""
    pending = list(filter(has_work_left, cells))
    if pending:
        names = [cell.folder.path.name for cell in cells]
        withdraw_reports(sweep_folder_named(names, cells[0].settings.output_dir))
    for cell in pending:
        # A folder that cannot be written fails its own cell later, and one that is locked is dealt with then.
        with suppress(OSError):
            if (cell.folder.path / "result.json").exists():
                with lock_of(cell.folder):
                    withdraw_verdict(cell)


def _start_measuring(cells: Sequence[Cell]) -> None:
    """Record each new measurement, where a worker or a resumed command finds it. It gets the whole budget again."""
    for cell in filter(is_new_measurement, cells):
        if is_repeated(cell):
            for ledger in (_ledger(cells), cell.folder.path / WORKERS_LEDGER):
                ledger.unlink(missing_ok=True)
        record_start(cell)


async def _run_here(cells: Sequence[Cell], openings: Mapping[str, int], calls: int) -> list[Result]:
    agent_steps = sum(work.turns + work.starts for work in map(agent_work, cells))
    with progress(calls + agent_steps) as advance:
        return await run_cells(cells, open_gateway(cells[0].settings, _ledger(cells)), openings, advance)


def _sweep_id(cells: Sequence[Cell]) -> str:
    return digest(sorted(cell.folder.path.name for cell in cells))[:10]


def _ledger(cells: Sequence[Cell]) -> Path:
    """Return the file that records what the sweep has spent."""
    return cells[0].settings.output_dir / "spend" / f"{_sweep_id(cells)}.txt"
