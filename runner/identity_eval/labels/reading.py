"""Reads labelled texts from JSONL, or from CSV as spreadsheets save it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from identity_eval.core.csv_rows import csv_rows
from identity_eval.core.errors import InputError
from identity_eval.core.files import json_lines, read_text
from identity_eval.core.schema import explain_all
from identity_eval.core.text.model_output import well_formed
from identity_eval.scoring.questions import Dimension, RatedExample

_LABEL_COLUMN = re.compile(r"label([ _\-.:].*|\d+)?")
_NUMBERED_LABEL = re.compile(r"label[ _\-.:]?\d*")
_BLANKS = ("", "na", "n/a", "#n/a", "-", "null", "none")
_SHORT = {"y": "yes", "n": "no"}
_TRUTHS = {"true": "yes", "false": "no"}
_PLAIN = {"yes": 1.0, "no": 0.0}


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
    question: Dimension | None = None

    @property
    def yes_or_no(self) -> bool:
        return all(label in (0, 1) for label in self.labels.values())

    @classmethod
    def of(cls, example: RatedExample, line: int, question: Dimension | None) -> "LabelledText":
        *earlier, text = example.quoted.values()
        prompt, labels = "\n\n".join(earlier), {"": example.label}
        return cls(line, example.id or "", text, prompt, labels, example.quoted, question=question)


def read_labels(
    path: Path, scale: tuple[float, float], question_of: Callable[[str], Dimension | None]
) -> list[LabelledText]:
    """Read the labelled texts in a file. `question_of` gives the question that a row answers, by its id.

    Several coders can be given as several `label ...` columns, as a list under `label`, or as rows with a `coder`
    column.
    """
    content = read_text(path)
    is_json = path.suffix.lower() in (".jsonl", ".json", ".ndjson") or content.lstrip().startswith("{")
    texts: dict[object, LabelledText] = {}
    in_csv = csv_rows(content, path, _is_header, needs="the columns 'text' and 'label'")
    for line, raw in json_lines(content, path) if is_json else in_csv:
        where = f"{path}, line {line}"
        row = {key.strip().lower(): value for key, value in raw.items()}
        if len(row) < len(raw):
            raise InputError(f"{where}: one key is given twice, in different letter case")
        # Beside a plain `label`, a column such as `label_source` is about the label and is no coder.
        coders = _NUMBERED_LABEL if "label" in row else _LABEL_COLUMN
        columns = [key for key in row if coders.fullmatch(key)]
        if "quoted" in row and "text" not in row:
            texts[line] = LabelledText.of(_example(row, scale, where, question_of("")), line, question_of(""))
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
            LabelledText(line, name, text, prompt, rule=rule, question=question_of(name.lower())),
        )
        if entry.line != line and (not coder or (entry.text, entry.rule) != (text, rule)):
            raise InputError(f"{where}: duplicate id '{name}', first on line {entry.line}")
        for column in columns:
            for index, value in enumerate(row[column] if isinstance(row[column], list) else [row[column]]):
                if (label := _label(value, scale, where, entry.question)) is None:
                    continue
                if (who := f"{coder}/{column}/{index}") in entry.labels:
                    raise InputError(f"{where}: {coder} has already labelled this text")
                entry.labels[who] = label
    if not any(entry.labels for entry in texts.values()):
        raise InputError(f"{path}: no text has a label")
    return list(texts.values())


def _is_header(names: list[str]) -> bool:
    return "text" in names and any(map(_LABEL_COLUMN.fullmatch, names))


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


def score_of(answer: str, question: Dimension | None, where: str) -> float | None:
    """Return the score of the anchor that an answer in words names, or None if it names none.

    Where no anchor starts with yes or no, yes is 1 and no is 0.
    """
    said = _plain(answer)
    said = _SHORT.get(said, said)
    if said in _TRUTHS:
        score = score_of(_TRUTHS[said], question, where)
        if score != _PLAIN[_TRUTHS[said]] and score in (0, 1):
            raise InputError(f"{where}: {answer!r} can be read both ways for this question; write yes or no")
        return score
    scores = {
        anchor.score for anchor in (question.anchors if question else ()) if said in _names(anchor.means)
    }
    if len(scores) > 1:
        raise InputError(f"{where}: {answer!r} fits several answers to the question; give the number")
    return scores.pop() if scores else _PLAIN.get(said)


def _names(means: str) -> set[str]:
    """Return the anchor's whole text and its opening phrase. A number is read as a number."""
    names = {_plain(means), _plain(re.split(r"[.,:;!(]| [-–—] ", means)[0])}
    return {name for name in names if any(map(str.isalpha, name))}


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")
