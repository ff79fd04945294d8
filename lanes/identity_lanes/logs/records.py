"""Splits a log file into records. It may be JSON Lines, JSON or CSV."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from identity_eval.core.errors import InputError
from identity_eval.core.files import json_lines, json_values
from identity_eval.messages.fields import plain
from identity_eval.messages.message import ROLE_KEYS
from identity_eval.run.lane import ScriptFile

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 20
_JSON_LINES = re.compile(r"\s*(#|//|```|\{.*\}[ \t]*\n\s*\S)")


@dataclass(frozen=True, slots=True)
class Record:
    data: Any
    # Where it is in its file, such as "line 7". No two records have the same.
    label: str


def read_records(file: ScriptFile) -> Iterator[Record]:
    suffix = file.path.suffix.lower()
    looks_like_json = suffix in (".json", ".jsonl") or re.match(r"\s*([\[{#]|//|```)", file.text)
    if suffix in (".csv", ".tsv") or not looks_like_json:
        return _table(file)
    if _JSON_LINES.match(file.text):
        return (Record(data, f"line {line}") for line, data in json_lines(file.text, file.path))
    return _json(file)


def _json(file: ScriptFile) -> Iterator[Record]:
    previous = 0
    for number, (line, data) in enumerate(json_values(file.text, file.path), start=1):
        # A page of an API's answer holds its records under `data`.
        if isinstance(data, dict) and isinstance(data.get("data"), list) and "messages" not in data:
            yield from (Record(one, f"line {line}, record {n}") for n, one in enumerate(data["data"], 1))
        else:
            yield Record(data, f"line {line}, record {number}" if line == previous else f"line {line}")
        previous = line


def _table(file: ScriptFile) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), len(file.text)))
    separator, header_line, header = _header(file)
    names = [plain(name) for name in header if name]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"{file.path}, line {header_line}: two columns are named '{twice}'")
    for line, cells in _rows(file, separator, strict=True):
        if line <= header_line or [cell.strip() for cell in cells] == header:
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{file.path}, line {line}: {len(cells)} cells, but the header has {len(header)}. "
                f"Put quotes around a text that holds {separator!r}"
            )
        cells += [""] * (len(header) - len(cells))
        yield Record({name: cell for name, cell in zip(header, cells, strict=False) if name}, f"line {line}")


def _header(file: ScriptFile) -> tuple[str, int, list[str]]:
    """Return the separator, and the header's line and names. It is the first row with a role, or the fullest."""
    candidates = [
        (separator, line, [cell.strip() for cell in cells])
        for separator in _SEPARATORS
        for line, cells in islice(_rows(file, separator, strict=False), _MOST_TITLE_ROWS)
    ]

    def fit(candidate: tuple[str, int, list[str]]) -> tuple[bool, int, int]:
        _, line, cells = candidate
        names = [plain(cell) for cell in cells if re.fullmatch(r"[\w .-]{1,60}", cell)]
        return len(names) > 1 and any(name in ROLE_KEYS for name in names), len(names), -line

    if not candidates:
        raise InputError(f"{file.path}: the file is empty")
    return max(candidates, key=fit)


def _rows(file: ScriptFile, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the line on which it starts."""
    lines = (found[0] for found in re.finditer(r".+\n?|\n", file.text))
    reader = csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file.path}, line {line}: not valid CSV ({error}); check its quotes") from None
