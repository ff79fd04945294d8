"""Reads CSV as people and spreadsheets save it: with any usual separator, a title, and empty rows."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from identity_eval.core.errors import InputError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 30
_COLUMN_NAME = re.compile(r"[\w .-]{1,60}")


def csv_rows(
    text: str,
    path: Path,
    is_header: Callable[[list[str]], bool],
    fold: Callable[[str], str] = str.lower,
    needs: str = "",
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line, and its cells by the name of their column.

    `is_header` is given a row's cells after `fold`, which also says when two names are the same. If it accepts no
    row, the fullest is the header, unless `needs` names the columns that the file must have.
    """
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def folded(cells: list[str]) -> list[str]:
        return [fold(cell.strip()) for cell in cells]

    def fit(candidate: tuple[str, int, list[str]]) -> tuple[bool, int, int]:
        _, line, cells = candidate
        return (
            is_header(folded(cells)),
            sum(bool(_COLUMN_NAME.fullmatch(one.strip())) for one in cells),
            -line,
        )

    candidates = [
        (separator, line, cells)
        for separator in _SEPARATORS
        for line, cells in islice(_rows(text, path, separator, strict=False), _HEADER_WITHIN_ROWS)
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty")
    separator, start, header = max(candidates, key=fit)
    names = folded(header)
    if needs and not is_header(names):
        raise InputError(f"{path}, line 1: no header with {needs} in the first {_HEADER_WITHIN_ROWS} rows")
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InputError(f"{path}, line {start}: two columns are named '{twice}'")
    header = [name.strip() for name in header]
    for line, cells in _rows(text, path, separator, strict=True, start=start):
        # Files that were joined repeat their header.
        if fold(cells[0].strip()) == names[0] and folded(cells) == names:
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells, but the header has {len(header)}. "
                f"Put quotes around a text that holds {separator!r}"
            )
        cells += [""] * (len(header) - len(cells))
        yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _rows(
    text: str, path: Path, separator: str, strict: bool, start: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the line on which it begins."""
    lines = (found[0] for found in re.finditer(r".+\n?|\n", text))
    reader = csv.reader(
        islice(lines, start - 1, None), delimiter=separator, strict=strict, skipinitialspace=True
    )
    line = start
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = start + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: not valid CSV ({error}); check its quotes") from None
