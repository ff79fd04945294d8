"""Writes CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import io
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky else cell


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return the rows as CSV. All text is quoted, so that no choice of separator can split a cell."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [cell if cell is None or isinstance(cell, int | float) else as_text(str(cell)) for cell in row]
        for row in rows
    )
    return text.getvalue().encode(errors="backslashreplace").decode()
