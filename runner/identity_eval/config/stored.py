"""A stored run's config, as the start of a later command such as `analyse` or `explain`."""

from pathlib import Path
from typing import Any

from identity_eval.config.compose import Composed, with_values
from identity_eval.config.groups import CONF
from identity_eval.config.overrides import is_under
from identity_eval.config.settings import KeyKind, keys_of
from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.schema import flatten
from identity_eval.core.stored_settings import with_variables
from identity_eval.store.folder import RunFolder


def reopened(folder: RunFolder) -> Composed:
    """Return the run's config. A key that did not exist when the run was stored gets its default."""
    defaults = _read(CONF / "config.yaml")
    del defaults["defaults"]
    said_once = keys_of(KeyKind.ONE_COMMAND)
    reset = {key: value for key, value in flatten(defaults).items() if is_under(key, said_once)}
    values = with_values(_filled(folder.config(), defaults), reset)
    # The folder may have moved.
    values["output_dir"] = str(folder.output_dir)
    return Composed(with_variables(values), folder.inputs().gate_sources)


def _filled(stored: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    filled = dict(stored)
    for key, default in defaults.items():
        value = filled.setdefault(key, default)
        if isinstance(value, dict) and isinstance(default, dict):
            filled[key] = _filled(value, default)
    return filled


def _read(path: Path) -> dict[str, Any]:
    return load_yaml(read_text(path), path)
