"""Saying that a result comes from an earlier command."""

from collections.abc import Sequence

from identity_eval.sweep.cell import Cell


def reuse_note(cells: Sequence[Cell]) -> str:
    """Return a note that says when these cells' replies were collected."""
    oldest = f"{min(cell.folder.collected_at() for cell in cells):%Y-%m-%d %H:%M} UTC"
    if len(cells) == 1:
        note = f"This result is reused: its replies were collected on {oldest}."
    else:
        note = f"{len(cells)} results are reused: the oldest replies were collected on {oldest}."
    if any(cell.is_external for cell in cells):
        return f"{note} To ask the agent again, set a new arm.version, or strict=true with none."
    return note
