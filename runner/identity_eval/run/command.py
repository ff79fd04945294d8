"""One command from start to end, for the command line and for Python alike."""

import asyncio
from collections.abc import Coroutine, Generator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from identity_eval.config.comparison import check_comparison
from identity_eval.config.compose import Sources, composing
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.schema import digest
from identity_eval.core.sealing import count_opening
from identity_eval.core.tasks import to_completion
from identity_eval.models.budget import move_ledger
from identity_eval.models.types import Model
from identity_eval.report.export import sweep_folder_named, withdraw_reports
from identity_eval.report.terminal import bullet, progress, say, streams_are_joined
from identity_eval.run.cautions import judge_cautions
from identity_eval.run.cell import Cell, load_study, plan_cells, workspace_of
from identity_eval.run.estimate import Work, agent_work, check_ready, estimate_text, exam_work, work_left
from identity_eval.run.execute import needs_collecting, open_gateway, reuse_note, run_cells
from identity_eval.run.launch import launch
from identity_eval.run.outcome import CellResult, Outcome
from identity_eval.run.publish import Show, publish
from identity_eval.run.score import stale_scorers
from identity_eval.store.calls import reuse_sentence, reused_calls
from identity_eval.store.result import Result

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


async def prepare(cells: Sequence[Cell], ledger: Path) -> None:
    """Have the writer make and save each missing material."""
    lacking = [cell for cell in cells if cell.writer_calls]
    for settings in (cell.settings for cell in lacking):
        check_ready(settings.writer_role, settings.writer_model, settings.budget_usd)
    async with open_gateway(cells[0].settings, ledger) as gateway:
        for cell in lacking:
            with progress(None) as advance:
                writer = gateway.model(cell.settings.writer_model, cell.settings.writer_role, advance)
                lines = await _prepare_cell(cell, writer)
            if reused := reused_calls({"writer": writer.usage}, gateway.started_at):
                lines.append(reuse_sentence(reused))
            for line in lines:
                say(line, error=True)


async def _prepare_cell(cell: Cell, writer: Model) -> list[str]:
    """Write the materials in order, since a later one may be made from an earlier one."""
    study = load_study(cell.settings, cell.lane, cell.study.arm)
    workspace, lines = workspace_of(cell.settings), list[str]()
    for material in cell.lane.materials():
        # What was written for an earlier cell may serve this one too.
        loaded = material.load(study, workspace)
        if loaded.writer_calls:
            lines += await material.write(study, workspace, writer)
            loaded = material.load(study, workspace)
        if loaded.writer_calls:
            raise CellError(f"{type(material).__name__} is still incomplete after it was written")
        study = loaded.study
    return lines


def withdraw_verdicts(cells: Sequence[Cell]) -> None:
    """Withdraw the verdict of each cell that has work left, and that of their sweep."""
    pending = [cell for cell in cells if needs_collecting(cell) or stale_scorers(cell.folder, cell.settings)]
    if pending:
        names = [cell.folder.path.name for cell in cells]
        withdraw_reports(sweep_folder_named(names, cells[0].settings.output_dir))
    for cell in pending:
        withdraw_reports(cell.folder.path)
        # A folder that cannot be written fails its own cell later, and stops no other.
        with suppress(OSError):
            if (cell.folder.path / "result.json").exists():
                inputs = cell.inputs
                cell.folder.write_result(
                    Result(status="interrupted", factors=inputs.factors, sealed=inputs.sealed)
                )
