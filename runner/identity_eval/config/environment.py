"""Finds the settings whose values came from environment variables, by resolving the config again without them."""

import os
import re
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from identity_eval.core.private import REFERENCE, reference, variable_of
from identity_eval.core.stored_settings import decoded, note_private

_READS = re.compile(r"(?<!\\)(\$\{\s*)oc\.(env|decode)(?=\s*:)")


def note_variables(written: dict[str, Any], values: dict[str, Any]) -> None:
    """Note each value that came from a variable, also through other keys. `written` is not yet resolved."""
    if "oc.env" in str(written):
        named = OmegaConf.create(with_names_for_variables(written))
        for key, value in values.items():
            _note(named, key, written[key], value, (key,))


def _note(parent: Any, key: Any, written: Any, value: Any, path: tuple[str, ...]) -> None:
    try:
        named = parent[key]
    except OmegaConfBaseException:
        # It needs a variable's real value, such as to choose a key, so it is stored as it was written.
        named = str(written)
    if OmegaConf.is_config(named):
        for inner in value if isinstance(value, dict) else range(len(value)):
            own = written if isinstance(written, str) else written[inner]
            _note(named, inner, own, value[inner], (*path, str(inner)) if isinstance(value, dict) else path)
    elif isinstance(named, str) and named != value:
        note_private(path, value, named)


def with_names_for_variables(node: Any) -> Any:
    """Return unresolved config in which `${oc.env:NAME}` resolves to that name, and not to its value."""
    if isinstance(node, dict):
        return {key: with_names_for_variables(one) for key, one in node.items()}
    if isinstance(node, list):
        return [with_names_for_variables(one) for one in node]
    return _READS.sub(r"\1identity_eval.\2", node) if isinstance(node, str) else node


def _variable(name: object, default: object = None) -> str | None:
    if str(name) not in os.environ:
        return None if default is None else str(default)
    variable_of[os.environ[str(name)]] = str(name)
    return reference(str(name))


def _decode(text: str | None) -> Any:
    return f"${{oc.decode:{text}}}" if text and REFERENCE.search(text) else decoded(text)


OmegaConf.register_new_resolver("identity_eval.env", _variable, replace=True)
OmegaConf.register_new_resolver("identity_eval.decode", _decode, replace=True)
