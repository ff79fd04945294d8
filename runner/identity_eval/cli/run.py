"""identity-eval [-m] [overrides]"""

import asyncio
from argparse import Namespace
from collections.abc import Sequence

from omegaconf import OmegaConf

from identity_eval.cli.sources import sources_of
from identity_eval.config.comparison import check_comparison
from identity_eval.config.compose import Composer, composing
from identity_eval.core.errors import InputError
from identity_eval.core.schema import digest
from identity_eval.core.sealing import count_opening
from identity_eval.reporting.terminal import bullet, progress, say, table
from identity_eval.results.result import Result
from identity_eval.sweep.cell import Cell, plan_cells
from identity_eval.sweep.estimate import check_ready, work_left
from identity_eval.sweep.execute import open_gateway, run_cells
from identity_eval.sweep.launch import launch
from identity_eval.sweep.publish import publish
from identity_eval.sweep.score import judge_cautions
from identity_eval.text.figures import number


def main(arguments: Namespace) -> int:
    with composing(sources_of(arguments)) as composer:
        composed = composer.cells()
        if arguments.cfg:
            say("---\n".join(OmegaConf.to_yaml(one.values) for one in composed))
            return 0
        cells = plan_cells(composed)
        check_comparison([cell.settings for cell in cells])
        settings = cells[0].settings
        _announce(cells, repeats=len(composed) - len(cells))
        if settings.dry_run:
            _dry_run(cells)
            return 0
        results = _run(composer, cells)
    return publish([cell.folder for cell in cells], results, settings)


def _run(composer: Composer, cells: Sequence[Cell]) -> list[Result]:
    settings = cells[0].settings
    work = [part for cell in cells for part in work_left(cell)]
    for part in work:
        check_ready(part.role, part.config, settings.budget_usd)
    try:
        settings.output_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"output_dir: cannot make the folder {settings.output_dir}: {error.strerror}"
        ) from None
    sealed_sets = {cell.inputs.factor_content["script"] for cell in cells if cell.inputs.sealed}
    openings = {content: count_opening(settings.output_dir, content) for content in sealed_sets}
    sweep_id = digest(sorted(cell.folder.path.name for cell in cells))[:10]
    if cells[0].composed.uses_launcher:
        return launch(composer, cells, openings, sweep_id)
    external_turns = sum(cell.plan.turns for cell in cells if not cell.study.arm.uses_model)
    with progress(sum(part.calls for part in work) + external_turns) as advance:
        gateway = open_gateway(settings, settings.output_dir / "spend" / f"{sweep_id}.txt")
        return asyncio.run(run_cells(cells, gateway, openings, advance))


def _announce(cells: Sequence[Cell], repeats: int) -> None:
    notes = [note for cell in cells for note in cell.plan.notes]
    contents = [cell.inputs.factor_content for cell in cells]
    notes += [note for content in contents for note in judge_cautions(content["judge"], content["model"])]
    if repeats:
        notes.append(
            f"{repeats} cells differ from others only in a setting that their lane does not use, and run once."
        )
    for note in dict.fromkeys(notes):
        say(bullet(note), error=True)


def _dry_run(cells: Sequence[Cell]) -> None:
    def row(name: str, counted: Sequence[Cell]) -> list[str]:
        work = [part for cell in counted for part in work_left(cell)]
        costs = [cost for part in work if (cost := part.cost_usd) is not None]
        totals = (
            sum(getattr(part, field) for part in work) for field in ("calls", "tokens_in", "tokens_out")
        )
        return [name, *map(number, totals), f"${sum(costs):.4f}" if len(costs) == len(work) else "unknown"]

    rows = [*(row(cell.folder.path.name, [cell]) for cell in cells), row("total", cells)]
    say(table(rows, ["cell", "calls", "tokens in", "tokens out", "cost"]))
    say("Estimates of the work left, judge included. Nothing was called or written.")
