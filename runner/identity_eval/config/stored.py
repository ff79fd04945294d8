"""A stored run's config, as the start of a later command."""

from pathlib import Path
from typing import Any

from identity_eval.config.compose import Composed
from identity_eval.config.groups import CONF
from identity_eval.core.files import load_yaml, read_text
from identity_eval.results.folder import RunFolder

# These were said of one command, and not of the run.
_SAID_ONCE = ("strict", "verbose", "budget_usd", "labels")


def reopened(folder: RunFolder) -> Composed:
    """A key that did not exist when the run was stored gets its default."""
    defaults = _read(CONF / "config.yaml")
    del defaults["defaults"]
    values = _filled(folder.config(), defaults)
    values |= {key: defaults[key] for key in _SAID_ONCE}
    values["compare"] |= {"baseline": None}
    # The first release's judges always reasoned, and its caches hold those calls.
    values["judge"].setdefault("logprobs", False)
    # The folder may have moved.
    values["output_dir"] = str(folder.path.parent)
    shipped_rubric = CONF / "rubric" / f"{values['rubric']['name']}.yaml"
    if shipped_rubric.is_file():
        values["rubric"].setdefault("part_of", _read(shipped_rubric).get("part_of"))
    return Composed(values, folder.inputs().gate_sources)


def _filled(stored: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    filled = dict(stored)
    for key, default in defaults.items():
        value = filled.setdefault(key, default)
        if isinstance(value, dict) and isinstance(default, dict):
            filled[key] = _filled(value, default)
    return filled


def _read(path: Path) -> dict[str, Any]:
    return load_yaml(read_text(path), path)
