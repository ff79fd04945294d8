"""Reads labelled texts from JSONL, or from CSV as spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from identity_eval.core.errors import InputError
from identity_eval.core.files import MAX_BYTES, json_lines, read_text
from identity_eval.core.schema import explain_all
from identity_eval.core.text.model_output import well_formed
from identity_eval.labels.answers import score_of
from identity_eval.scoring.questions import Dimension, RatedExample

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 30
_LABEL_COLUMN = re.compile(r"label([ _\-.:].*|\d+)?")
_NUMBERED_LABEL = re.compile(r"label[ _\-.:]?\d*")
_BLANKS = ("", "na", "n/a", "#n/a", "-", "null", "none")


@dataclass
class LabelledText:
    """Holds one text with the labels that coders gave it."""

    line: int
    id: str
    text: str
    prompt: str
    # By coder, from 0 to 1. Empty where nobody has labelled the text.
    labels: dict[str, float] = field(default_factory=dict)
    # Where the line is one of a question's examples: its texts under the names that the question uses.
    quoted: dict[str, str] = field(default_factory=dict)
    # What the text is held to, for a scorer that needs it.
    rule: str = ""

    @property
    def yes_or_no(self) -> bool:
        return all(label in (0, 1) for label in self.labels.values())

    @classmethod
    def of(cls, example: RatedExample, line: int) -> "LabelledText":
        *earlier, text = example.quoted.values()
        return cls(line, example.id or "", text, "\n\n".join(earlier), {"": example.label}, example.quoted)


def read_labels(
    path: Path,
    scale: tuple[float, float] = (0, 1),
    question_of: Callable[[str], Dimension | None] = lambda name: None,
) -> list[LabelledText]:
    """Read the labelled texts in a file. `question_of` gives the question that a row answers, by its id.

    Several coders can be given as several `label ...` columns, as a list under `label`, or as rows with a `coder`
    column.
    """
    content = read_text(path)
    is_json = path.suffix.lower() in (".jsonl", ".json", ".ndjson") or content.lstrip().startswith("{")
    texts: dict[object, LabelledText] = {}
    for line, raw in json_lines(content, path) if is_json else _csv_rows(content, path):
        where = f"{path}, line {line}"
        row = {key.strip().lower(): value for key, value in raw.items()}
        if len(row) < len(raw):
            raise InputError(f"{where}: one key is given twice, in different letter case")
        # Beside a plain `label`, a column such as `label_source` is about the label and is no coder.
        coders = _NUMBERED_LABEL if "label" in row else _LABEL_COLUMN
        columns = [key for key in row if coders.fullmatch(key)]
        if "quoted" in row and "text" not in row:
            texts[line] = LabelledText.of(_example(row, scale, where, question_of("")), line)
            continue
        if not isinstance(row.get("text"), str) or not row["text"].strip():
            raise InputError(f"{where}: 'text' is missing")
        if not columns:
            raise InputError(f"{where}: 'label' is missing")
        name, text, prompt, rule, coder = (
            well_formed("" if row.get(key) is None else str(row[key])).strip()
            for key in ("id", "text", "prompt", "rule", "coder")
        )
        entry = texts.setdefault(
            name or ((text, prompt, rule) if coder else line),
            LabelledText(line, name, text, prompt, rule=rule),
        )
        if entry.line != line and (not coder or (entry.text, entry.rule) != (text, rule)):
            raise InputError(f"{where}: duplicate id '{name}', first on line {entry.line}")
        for column in columns:
            for index, value in enumerate(row[column] if isinstance(row[column], list) else [row[column]]):
                if (label := _label(value, scale, where, question_of(name.lower()))) is None:
                    continue
                if (who := f"{coder}/{column}/{index}") in entry.labels:
                    raise InputError(f"{where}: {coder} has already labelled this text")
                entry.labels[who] = label
    if not any(entry.labels for entry in texts.values()):
        raise InputError(f"{path}: no text has a label")
    return list(texts.values())


def _example(
    row: dict[str, Any], scale: tuple[float, float], where: str, question: Dimension | None
) -> RatedExample:
    try:
        return RatedExample.model_validate(row | {"label": _label(row.get("label"), scale, where, question)})
    except ValidationError as error:
        raise InputError(f"{where}: {explain_all(error.errors())}") from None


def _label(value: Any, scale: tuple[float, float], where: str, question: Dimension | None) -> float | None:
    if isinstance(value, bool):
        return float(value)
    if isinstance(value, str) and (score := score_of(value, question, where)) is not None:
        return score
    word = str(value).strip().lower()
    if word in _BLANKS:
        return None
    try:
        number = float(word.removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise InputError(f"{where}: the label {str(value)[:40]!r} is neither a number nor yes or no")
    low, high = (0, 100) if word.endswith("%") else scale
    if not low <= number <= high:
        raise InputError(
            f"{where}: the label {value} is outside {low:g} to {high:g}; give its range, as in --scale 1 5 "
            "or, for analyse, 'labels.scale=[1,5]'"
        )
    return (number - low) / (high - low)


def _csv_rows(content: str, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    csv.field_size_limit(MAX_BYTES)
    lines = io.StringIO(content).readlines()
    skipped, separator, header = _find_header(lines, path)
    if twice := next((name for name in header if name and header.count(name) > 1), None):
        raise InputError(f"{path}, line {skipped}: the column '{twice}' is given twice")
    reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True)
    line = skipped + 1
    for cells in reader:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more cells than the header has; put text with '{separator}' in quotes"
            )
        if (
            reader.line_num + skipped > line
            and "".join(lines[line - 1 : reader.line_num + skipped]).count('"') % 2
        ):
            raise InputError(f"{path}, line {line}: a quotation mark is never closed")
        if any(cell.strip() for cell in cells) and _names(cells) != header:
            yield (
                line,
                {name: cell for name, cell in zip(header, cells + [""] * len(header), strict=False) if name},
            )
        line = skipped + reader.line_num + 1


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """Return the header's line number, separator and column names. Any lines above the header are a title."""
    for number, line in enumerate(lines[:_HEADER_WITHIN_ROWS], start=1):
        for separator in _SEPARATORS:
            names = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if "text" in names and any(map(_LABEL_COLUMN.fullmatch, names)):
                return number, separator, names
    raise InputError(
        f"{path}, line 1: no header with the columns 'text' and 'label' in the first {_HEADER_WITHIN_ROWS} lines"
    )


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
