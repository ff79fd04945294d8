"""Running each cell in a process of its own, through a Hydra launcher such as joblib or submitit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from identity_eval.config.compose import Composed, Composer, Sources, composing, for_hydra, literal
from identity_eval.config.hydra_keys import as_written, settle
from identity_eval.config.overrides import is_under, key_of, quoted
from identity_eval.config.settings import KeyKind, keys_of
from identity_eval.core.errors import CellError
from identity_eval.core.schema import flatten
from identity_eval.core.tasks import no_progress, to_completion
from identity_eval.models.budget import spent_so_far
from identity_eval.models.usage import command_time
from identity_eval.personas.profile import Profile
from identity_eval.report.terminal import progress
from identity_eval.run.cell import Cell, plan_cell
from identity_eval.run.execute import open_gateway, run_cells, sit_exam
from identity_eval.run.score import Scoring
from identity_eval.scoring.exam import Exams
from identity_eval.store.result import Result

WORKERS_LEDGER = "spend.txt"


def launch(
    sources: Sources, cells: Sequence[Cell], openings: Mapping[str, int], sweep_id: str, ledger: Path
) -> list[Result]:
    """Run each cell in a worker, within the budget that is left by the `ledger`.

    Workers write only run folders and cache files. MLflow's SQLite store is left to this process.
    """
    started_at = command_time()
    left = to_completion(_sit_exams(cells, ledger, started_at))
    with composing(sources) as composer:
        return _launch(composer, cells, openings, sweep_id, left / len(cells), started_at)


async def _sit_exams(cells: Sequence[Cell], ledger: Path, started_at: int) -> float:
    """Examine the judges once, so that workers find the exams in the cache. Return the budget share left."""
    settings = cells[0].settings
    async with open_gateway(settings, ledger, started_at=started_at) as gateway:
        with progress(None) as advance:
            exams = Exams(gateway, advance)
            for cell in cells:
                # The cell's worker meets the same error, and reports it.
                with suppress(CellError):
                    await sit_exam(cell, Scoring(cell.settings, cell.inputs, gateway, exams, advance))
    return max(0, 1 - spent_so_far(ledger) / settings.budget_usd) if settings.budget_usd else 1


def _launch(
    composer: Composer,
    cells: Sequence[Cell],
    openings: Mapping[str, int],
    sweep_id: str,
    budget_share: float,
    started_at: int,
) -> list[Result]:
    output_dir = cells[0].settings.output_dir
    logs = output_dir / "launcher" / sweep_id
    # By default, joblib's launcher would replace the root logger's handlers in the program that called us.
    config = composer.compose(
        [
            "hydra/hydra_logging=none",
            *cells[0].composed.overrides,
            f"hydra.sweep.dir={quoted(str(logs))}",
            "hydra.sweep.subdir=${hydra.job.num}",
        ]
    )
    swept = {cell.settings.lane.name: cell.composed.swept for cell in cells}
    shared = cells[0].composed.values["output_dir"], composer.sources.started
    worker = _Worker(
        swept, cells[0].workspace.peers, dict(openings), output_dir, budget_share, started_at, *shared
    )
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=HydraContext(config_loader=composer.loader, callbacks=Callbacks(config)),
        task_function=worker,
        config=config,
    )
    jobs = [
        [for_hydra(text) for text in cell.composed.overrides if not key_of(text).startswith("hydra")]
        for cell in cells
    ]
    try:
        returns = launcher.launch(jobs, initial_job_idx=0)
        return [Result.model_validate(job.return_value) for job in returns]
    except Exception as error:
        # One lost worker hides the others' return values, but not their folders.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        lost = f"its worker did not finish ({cause}); the logs are in {logs}"
        return [_stored_result(cell, lost) for cell in cells]


@dataclass(frozen=True)
class _Worker:
    # By lane.
    swept: dict[str, tuple[str, ...]]
    peers: Sequence[Profile]
    openings: dict[str, int]
    output_dir: Path
    # Workers cannot see each other's spending, so each gets an equal part of the budget.
    budget_share: float
    # Shared, so that a call that another worker has just made does not count as an earlier command's.
    started_at: int
    # What `${output_dir}` and `${now:...}` gave when the cells were planned.
    folder_as_given: str
    now: datetime

    def __call__(self, config: DictConfig) -> dict[str, object]:
        config = OmegaConf.create(as_written(config) | {"hydra": as_written(HydraConfig.get())})
        config.output_dir = literal(self.folder_as_given)
        settle(config, "output_dir", self.now)
        composed = Composed.of(config, swept=self.swept[config.lane.name])
        composed.values["output_dir"] = str(self.output_dir)
        cell = plan_cell(composed, self.peers)
        gateway = open_gateway(
            cell.settings, cell.folder.path / WORKERS_LEDGER, self.budget_share, self.started_at
        )
        return to_completion(run_cells([cell], gateway, self.openings, advance=no_progress))[0].model_dump()


def _stored_result(cell: Cell, otherwise: str) -> Result:
    stored = cell.folder.result()
    # A result from an earlier command stands only if it was gated as this one would be.
    is_stale = (collection := cell.folder.collection()) is None or collection.since < cell.since
    is_usable = stored and stored.status == "complete" and not is_stale
    if stored and is_usable and _gating(cell.folder.config()) == _gating(cell.composed.values):
        return stored
    return cell.inputs.unfinished(otherwise)


def _gating(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flatten(config).items() if is_under(key, keys_of(KeyKind.GATING))}
