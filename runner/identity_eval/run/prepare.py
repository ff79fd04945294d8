"""Before the cells run, the writer makes the materials that their lanes lack, such as traits or scenarios."""

from collections.abc import Sequence
from pathlib import Path

from identity_eval.core.errors import CellError
from identity_eval.models.types import Model
from identity_eval.report.terminal import progress, say
from identity_eval.run.cell import Cell, load_study, workspace_of
from identity_eval.run.estimate import check_ready
from identity_eval.run.execute import open_gateway
from identity_eval.store.calls import reuse_sentence, reused_calls


async def prepare(cells: Sequence[Cell], ledger: Path) -> None:
    """Have the writer make and save each missing material."""
    lacking = [cell for cell in cells if cell.writer_calls]
    for settings in (cell.settings for cell in lacking):
        check_ready(settings.writer_role, settings.writer_model, settings.budget_usd)
    async with open_gateway(cells[0].settings, ledger) as gateway:
        for cell in lacking:
            gateway.seal_cache(cell.inputs.sealed)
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
