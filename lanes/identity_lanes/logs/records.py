"""Splits a log file into records. It may be JSON Lines, JSON or CSV."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import jmespath

from identity_eval.core.csv_rows import csv_rows
from identity_eval.core.errors import InputError
from identity_eval.core.files import json_lines, json_values
from identity_eval.messages.message import plain
from identity_eval.messages.reading import ROLE_KEYS
from identity_eval.run.lane import ScriptFile

_JSON_LINES = re.compile(r"\s*(#|//|```|\{.*\}[ \t]*\n\s*\S|\{.*\n\{)")
# Past this many values, JSON must have some text for each. Empty lists take 25 times their size in memory.
_MOST_BARE_VALUES = 1_000_000
_FEWEST_CHARACTERS_A_VALUE = 5
# Where a page of an API's answer, or an export, holds its records.
_LISTED = jmespath.compile(
    "!messages && (data || resourceSpans[].scopeSpans[].spans[] || (conversations[0].messages && conversations))"
)
_MAY_LIST = {"data", "resourceSpans", "conversations"}


def read_records(file: ScriptFile, skip: Callable[[InputError], None]) -> Iterator[tuple[str, Any]]:
    """Yield each record with its own place, such as "line 7". A line that is not JSON goes to `skip`."""
    suffix, text = file.path.suffix.lower(), file.text
    looks_like_json = suffix in (".json", ".jsonl") or re.match(r"\s*([\[{#]|//|```)", text)
    if suffix in (".csv", ".tsv") or not looks_like_json:
        yield from ((f"line {line}", row) for line, row in csv_rows(text, file.path, _has_a_role, plain))
        return
    if sum(map(text.count, ",[{")) > max(_MOST_BARE_VALUES, len(text) / _FEWEST_CHARACTERS_A_VALUE):
        raise InputError(
            f"{file.path}: more than the limit of {_MOST_BARE_VALUES:,} values with next to no text"
        )
    values = json_lines(text, file.path, skip) if _JSON_LINES.match(text) else json_values(text, file.path)
    previous = 0
    for number, (line, data) in enumerate(values, start=1):
        label, previous = f"line {line}, record {number}" if line == previous else f"line {line}", line
        may_list = isinstance(data, dict) and data.keys() & _MAY_LIST and "role" not in data
        if may_list and isinstance(listed := _LISTED.search(data), list):
            yield from ((f"{label}, record {n}", one) for n, one in enumerate(listed, start=1))
        else:
            yield label, data


def _has_a_role(names: list[str]) -> bool:
    return sum(map(bool, names)) > 1 and any(name in ROLE_KEYS for name in names)
