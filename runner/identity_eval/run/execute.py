"""Running cells together on one event loop. A failing cell stops no other."""

import asyncio
import traceback
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from identity_eval.config.settings import Settings
from identity_eval.core.errors import CellError, InputError, QuotingError
from identity_eval.core.files import write_text
from identity_eval.core.tasks import Progress, together
from identity_eval.core.text.secrets import hide_secrets
from identity_eval.models.budget import Budget
from identity_eval.models.cache import Cache
from identity_eval.models.endpoint import check_reachable
from identity_eval.models.gateway import Gateway
from identity_eval.report.export import withdraw_reports
from identity_eval.report.terminal import bullet, say
from identity_eval.run.cell import Cell
from identity_eval.run.collect import collect, why_contaminated
from identity_eval.run.conclude import conclude
from identity_eval.run.freshness import is_pinned
from identity_eval.run.score import Scoring, stale_scorers
from identity_eval.scoring.exam import Exams
from identity_eval.scoring.rubric import RubricEntry
from identity_eval.store.folder import RunFolder
from identity_eval.store.measurements import keep
from identity_eval.store.result import Result
from identity_eval.store.timing import timed

# Each open cell holds files and a transcript in memory.
_OPEN_CELLS = 64
_LOCK_POLL_SECONDS = 0.2


def open_gateway(
    settings: Settings, ledger: Path | None, budget_share: float = 1, started_at: int | None = None
) -> Gateway:
    cap = settings.budget_usd
    budget = Budget(float("inf") if cap is None else cap * budget_share, ledger)
    return Gateway(Cache(settings.output_dir / "cache"), settings.concurrency, budget, started_at)


async def run_cells(
    cells: Sequence[Cell], gateway: Gateway, openings: Mapping[str, int], advance: Progress
) -> list[Result]:
    """Run the cells, and return their results in the same order."""
    room = asyncio.Semaphore(max(_OPEN_CELLS, cells[0].settings.concurrency))
    # Cells on the embedded model take turns: interleaved, they would evict each other's prefix cache.
    embedded_turn = asyncio.Lock()
    exams = Exams(gateway, advance)

    async def run(cell: Cell) -> Result:
        embedded = cell.settings.model.embedded and cell.study.arm.abilities.uses_model
        async with room, embedded_turn if embedded else nullcontext():
            opened = openings.get(cell.inputs.factor_content["script"])
            return await _run_cell(cell, gateway, exams, opened, advance)

    async with gateway:
        return await together(map(run, cells))


async def _run_cell(
    cell: Cell, gateway: Gateway, exams: Exams, openings: int | None, advance: Progress
) -> Result:
    """Take one cell through its steps. Work that its folder already holds is not done again."""
    folder, settings = cell.folder, cell.settings
    gateway.seal_cache(cell.inputs.sealed)
    async with AsyncExitStack() as held:
        try:
            await held.enter_async_context(holding(folder))
        except OSError as error:
            return cell.inputs.unfinished(describe_failure(error, folder), openings=openings)
        try:
            reused = not needs_collecting(cell)
            # Another try at a contaminated run could come out clean by luck, and replace the evidence.
            has_work = not why_contaminated(folder.collection()) and has_work_left(cell)
            if has_work:
                # First, so that the folder is true even after kill -9.
                withdraw_verdict(cell, openings)
            folder.write_inputs(cell.composed.values, cell.inputs)
            for name, text in cell.files.items():
                if not (folder.path / name).exists():
                    write_text(folder.path / name, text())
            if has_work:
                with timed(folder):
                    await _collect_and_score(cell, Scoring(settings, cell.inputs, gateway, exams, advance))
            notes = [reuse_note([cell])] if reused and cell.is_external else []
            return conclude(folder, settings, openings, gateway.started_at, notes)
        except Exception as error:
            why = describe_failure(error, folder, cell.inputs.sealed)
            failed = cell.inputs.unfinished(why, openings=openings)
            with suppress(OSError):
                withdraw_verdict(cell, openings, why)
            return failed


async def _collect_and_score(cell: Cell, scoring: Scoring) -> None:
    if needs_collecting(cell):
        await sit_exam(cell, scoring)
        await collect(cell, scoring.gateway, scoring, scoring.advance)
    if not why_contaminated(cell.folder.collection()):
        await scoring.score_folder(cell.folder, stale_scorers(cell.folder, cell.settings))


async def sit_exam(cell: Cell, scoring: Scoring) -> None:
    """Examine the judge before the subject's first call, so that one that cannot work is found at no cost."""
    if entries := judged_scorers_left(cell):
        await check_reachable(cell.settings.judge)
        questions = [
            one for entry in entries for one in entry.questions_for(cell.inputs.axis, cell.inputs.script)
        ]
        if not all(entry.code_first for entry in entries):
            await scoring.exams.of(cell.settings.judge).sit(questions)
        for warning in await scoring.warnings():
            if warning not in scoring.exams.warned:
                scoring.exams.warned.add(warning)
                say(bullet(warning), error=True)


def has_work_left(cell: Cell) -> bool:
    return needs_collecting(cell) or bool(stale_scorers(cell.folder, cell.settings))


def needs_collecting(cell: Cell) -> bool:
    collection = cell.folder.collection()
    return collection is None or collection.worth_retrying or collection.since < cell.since


def withdraw_verdict(cell: Cell, openings: int | None = None, error: str | None = None) -> None:
    """Keep the folder's finished measurement, and then say that it has no verdict. The caller holds the lock."""
    keep(cell.folder)
    withdraw_reports(cell.folder.path)
    cell.folder.write_result(cell.inputs.unfinished(error, openings=openings))


def judged_scorers_left(cell: Cell) -> list[RubricEntry]:
    left = cell.settings.scorers if needs_collecting(cell) else stale_scorers(cell.folder, cell.settings)
    return [entry for entry in left if entry.judged]


def lock_of(folder: RunFolder) -> BaseFileLock:
    return FileLock(folder.path / ".lock", blocking=False)


@asynccontextmanager
async def holding(folder: RunFolder) -> AsyncIterator[None]:
    """Lock the run folder. A second command on the same cell waits here, and then finds it finished."""
    folder.path.mkdir(parents=True, exist_ok=True)
    lock = lock_of(folder)
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            await asyncio.sleep(_LOCK_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


def describe_failure(error: Exception, folder: RunFolder, sealed: bool = False) -> str:
    if sealed and isinstance(error, QuotingError):
        return f"{error.summary}. Its output is not shown for a sealed set."
    if isinstance(error, CellError | InputError):
        return str(error)
    if isinstance(error, OSError):
        return (
            f"{error.filename or folder.path}: {error.strerror or error}. Mend that and run the same command."
        )
    with suppress(OSError):
        folder.write("traceback.txt", hide_secrets("".join(traceback.format_exception(error))))
    return f"unexpected {type(error).__name__}; the details are in {folder.path / 'traceback.txt'}"


def reuse_note(cells: Sequence[Cell]) -> str:
    """Return a note that says when these cells' replies were collected."""
    times = [one.finished for cell in cells if (one := cell.folder.collection()) and one.finished]
    when = f"on {min(times):%Y-%m-%d %H:%M} UTC" if len(times) == len(cells) else "at an unknown time"
    if len(cells) == 1:
        note = f"This result is reused: its replies were collected {when}."
    else:
        note = f"{len(cells)} results are reused: the oldest replies were collected {when}."
    if all(map(is_pinned, cells)):
        return note
    return f"{note} To ask again, repeat this command with strict=true."
