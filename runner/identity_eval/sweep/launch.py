"""Running each cell in a process of its own, through a Hydra launcher such as joblib or submitit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from identity_eval.config.compose import Composed, Composer, Sources, composing
from identity_eval.config.overrides import key_of, quoted
from identity_eval.core.errors import CellError
from identity_eval.core.progress import no_progress
from identity_eval.core.tasks import to_completion
from identity_eval.models.budget import spent_so_far
from identity_eval.reporting.terminal import progress
from identity_eval.results.result import Result
from identity_eval.scoring.exam import Exams
from identity_eval.sweep.cell import Cell, plan_cell
from identity_eval.sweep.execute import is_measured_afresh, open_gateway, run_cells, sit_exam


def launch(
    sources: Sources, cells: Sequence[Cell], openings: Mapping[str, int], sweep_id: str
) -> list[Result]:
    """Workers write only run folders and cache files. MLflow's SQLite store is left to this process."""
    left = to_completion(_sit_exams(cells, sweep_id))
    with composing(sources) as composer:
        return _launch(composer, cells, openings, sweep_id, left / len(cells))


async def _sit_exams(cells: Sequence[Cell], sweep_id: str) -> float:
    """Here, so that the workers find the exam in the cache. Returns the share of the budget that is left."""
    settings = cells[0].settings
    ledger = settings.output_dir / "spend" / f"{sweep_id}.txt"
    async with open_gateway(settings, ledger) as gateway:
        with progress(None) as advance:
            exams = Exams(gateway, advance)
            for cell in cells:
                # The cell's worker meets the same error, and reports it.
                with suppress(CellError):
                    await sit_exam(cell, exams)
    return max(0, 1 - spent_so_far(ledger) / settings.budget_usd) if settings.budget_usd else 1


def _launch(
    composer: Composer, cells: Sequence[Cell], openings: Mapping[str, int], sweep_id: str, budget_share: float
) -> list[Result]:
    output_dir = cells[0].settings.output_dir
    logs = output_dir / "launcher" / sweep_id
    # By default, joblib's launcher would replace the root logger's handlers in the program that called us.
    config = composer.load(
        ["hydra/hydra_logging=none", *cells[0].composed.overrides, f"hydra.sweep.dir={quoted(str(logs))}"]
    )
    swept = tuple(dict.fromkeys(key for cell in cells for key in cell.composed.swept))
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=HydraContext(config_loader=composer.loader, callbacks=Callbacks(config)),
        task_function=_Worker(swept, dict(openings), output_dir, budget_share),
        config=config,
    )
    jobs = [
        [text for text in cell.composed.overrides if not key_of(text).startswith("hydra")] for cell in cells
    ]
    try:
        returns = launcher.launch(jobs, initial_job_idx=0)
        return [Result.model_validate(job.return_value) for job in returns]
    except Exception as error:
        # One lost worker hides the others' return values, but not their folders.
        lost = f"its worker did not finish ({str(error).strip().splitlines()[0]}); the logs are in {logs}"
        return [_stored_result(cell, lost) for cell in cells]


@dataclass(frozen=True)
class _Worker:
    swept: tuple[str, ...]
    openings: dict[str, int]
    output_dir: Path
    # Workers cannot see each other's spending, so each gets an equal part of the budget.
    budget_share: float

    def __call__(self, config: DictConfig) -> dict[str, object]:
        config.output_dir = str(self.output_dir)
        cell = plan_cell(Composed.of(config, swept=self.swept))
        gateway = open_gateway(cell.settings, cell.folder.path / "spend.txt", self.budget_share)
        return to_completion(run_cells([cell], gateway, self.openings, advance=no_progress))[0].model_dump()


def _stored_result(cell: Cell, otherwise: str) -> Result:
    stored = cell.folder.result()
    gating = ("thresholds", "gates", "lane")
    # A result from an earlier command stands only if it was gated as this one would be.
    if stored and stored.status == "complete" and not is_measured_afresh(cell):
        config = cell.folder.config()
        if all(config[key] == cell.composed.values[key] for key in gating):
            return stored
    return Result(status="failed", factors=cell.inputs.factors, sealed=cell.inputs.sealed, error=otherwise)
