"""Removes the verdicts that a command is about to replace, so that none can be taken for its own if it dies."""

from collections.abc import Sequence
from contextlib import suppress

from identity_eval.reporting.export import sweep_folder_named, withdraw_reports
from identity_eval.results.result import Result
from identity_eval.sweep.cell import Cell
from identity_eval.sweep.execute import needs_collecting
from identity_eval.sweep.score import stale_scorers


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
