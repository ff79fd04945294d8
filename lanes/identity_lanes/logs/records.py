"""Splits a log file into records. It may be JSON Lines, JSON or CSV."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from identity_eval.core.csv_rows import csv_rows
from identity_eval.core.files import json_lines, json_values
from identity_eval.messages.fields import plain
from identity_eval.messages.message import ROLE_KEYS
from identity_eval.run.lane import ScriptFile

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
        return (
            Record(row, f"line {line}") for line, row in csv_rows(file.text, file.path, _has_a_role, plain)
        )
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


def _has_a_role(names: list[str]) -> bool:
    return sum(map(bool, names)) > 1 and any(name in ROLE_KEYS for name in names)
