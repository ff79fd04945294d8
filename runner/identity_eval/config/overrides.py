"""Command-line overrides: quoting what Hydra's grammar would trip on or read as a number, and expanding sweeps."""

import itertools
import json
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, ValueType
from hydra.errors import HydraException

from identity_eval.core.errors import InputError
from identity_eval.core.files import MAX_DEPTH, yaml_as_typed
from identity_eval.core.paths import user_path
from identity_eval.models.types import ROLES

_PLACES = (*((role, "name") for role in ROLES), ("arm", "model"), ("arm", "version"), ("arm", "switch_to"))

TEXT_KEYS = (*(".".join(place) for place in _PLACES), "embedding.name", "switch_to.name")
NUMBER = re.compile(r" *[-+]?\.?\d[\d._]*(?:[eE][-+]?\d+)? *")

MAX_CELLS = 10_000

_PATH_ENDINGS = (".path", "_dir", ".dir", "compare.baseline", "lane.run")
_STRING_LISTS = ("arm.command", "arm.watch", "arm.may_change", "lane.also")


def misread_numbers(
    text: str, document: dict[str, Any], group: str | None = None
) -> dict[tuple[str, str], str]:
    """Return each name that YAML changed, as it was typed.

    A file of one `group` has that group's keys at its top.
    """
    misread = {}
    for parent, key in _PLACES:
        node = document if parent == group else document.get(parent)
        value = node.get(key) if isinstance(node, dict) else None
        if isinstance(value, int | float):
            typed = yaml_as_typed(text, [key] if parent == group else [parent, key])
            if NUMBER.fullmatch(typed) and typed != str(value):
                misread[parent, key] = typed
    return misread


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def is_under(key: str, parents: Iterable[str]) -> bool:
    return any(f"{key}.".startswith(f"{parent}.") for parent in parents)


def quoted(text: str) -> str:
    return QuotedString(text=text, quote=Quote.single).with_quotes()


def prepare(override: str, multirun: bool) -> str:
    """Quotes paths, and any other value that is plain text but not in Hydra's grammar."""
    key, equals, value = override.partition("=")
    if not equals and not key.startswith("~"):
        raise InputError(f"'{override}' is neither a command nor a key=value override; see --help")
    if _depth(key, value) > MAX_DEPTH:
        raise InputError(
            f"the override '{override[:40]}...' is nested deeper than the limit of {MAX_DEPTH} levels"
        )
    if not value or value == "null" or value[0] in "'\"":
        return override
    if key_of(override).endswith(TEXT_KEYS) and any(map(NUMBER.fullmatch, parts := value.split(","))):
        return f"{key}={','.join(quoted(part.strip()) for part in parts)}"
    if key.endswith(_STRING_LISTS) and value[0] == "[" and value[-1] == "]":
        return f"{key}={_string_list(value, multirun)}"
    if not key.endswith(_PATH_ENDINGS) and (_parses(override) or value[0] in "[{"):
        return override
    several = multirun and not user_path(value).exists()
    return f"{key}={','.join(map(quoted, value.split(',') if several else [value]))}"


def expand(
    overrides: Iterable[str], multirun: bool, loader: ConfigLoader
) -> tuple[list[list[str]], list[str]]:
    """Return the overrides of each cell, and the keys that are swept."""
    choices: dict[str, list[str]] = {}
    for text in overrides:
        override = replace(_parse(text), config_loader=loader)
        values = [text]
        if override.is_sweep_override():
            if not multirun:
                raise InputError(
                    f"'{text}' gives several values: add -m to sweep over them, or quote the value"
                )
            if not override.is_discrete_sweep():
                raise InputError(f"'{text}': sweep over a list of values or a range()")
            swept = list(itertools.islice(override.sweep_string_iterator(), MAX_CELLS + 1))
            if override.value_type == ValueType.GLOB_CHOICE_SWEEP:
                swept = [name for name in swept if not name.startswith("_")]
            values = [f"{override.get_key_element()}={value}" for value in swept]
            if not values:
                raise InputError(f"'{text}' gives no value")
        choices[key_of(text)] = values
    if math.prod(map(len, choices.values())) > MAX_CELLS:
        raise InputError(f"the sweep has more than the limit of {MAX_CELLS:,} cells")
    jobs = [list(job) for job in itertools.product(*choices.values())]
    return jobs, [key for key, values in choices.items() if len(values) > 1]


def is_sweep(override: str) -> bool:
    return _parse(prepare(override, multirun=True)).is_sweep_override()


def mapping_in(override: str) -> object:
    return _parse(prepare(override, multirun=True)).value() if "={" in override else None


def plain_value(override: str) -> str | float | bool | None:
    """Return the text, number or truth value that the override sets, or None for any other kind."""
    parsed = _parse(override)
    value = parsed.value()
    sets = not parsed.is_delete() and parsed.package is None
    return value if sets and isinstance(value, str | int | float) else None


def _depth(key: str, value: str) -> int:
    """Count how many levels the key's dots and the value's brackets open. In quotes, only references count."""
    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", lambda text: "".join(re.findall(r"\$\{|\}", text[0])), value)
    steps = (1 if bracket in "[{(" else -1 for bracket in re.findall(r"[][{}()]", unquoted))
    return key.count(".") + key.count("[") + max(itertools.accumulate(steps, initial=0))


def _string_list(value: str, multirun: bool) -> str:
    if '"' in value or "'" in value:
        try:
            return f"[{','.join(quoted(str(part)) for part in json.loads(value))}]"
        except ValueError:
            return value
    lists = value[1:-1].split("],[") if multirun else [value[1:-1]]
    return ",".join(f"[{','.join(quoted(p.strip()) for p in one.split(',') if p.strip())}]" for one in lists)


def _parses(override: str) -> bool:
    try:
        _parse(override)
    except InputError:
        return False
    return True


@lru_cache(maxsize=1024)
def _parse(text: str) -> Override:
    try:
        return OverridesParser.create().parse_override(text)
    except HydraException:
        raise InputError(f"cannot read the override '{text}'; put the value in quotes") from None
