"""Builds the lanes, arms and scorers that config names with `_target_`, and hashes a user's own."""

import dataclasses
import inspect
import pkgutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from identity_eval.core.errors import SettingError
from identity_eval.core.schema import explain_all
from identity_eval.core.user_code import (
    SHIPPED_PACKAGES,
    file_of,
    is_library,
    plugin_sources,
    source_hash,
    unload_outdated,
)

# Stored configs name a class by where it was when they were written. Add a line here when one moves.
_MOVED = {
    "identity_eval.agents.avf.advised.AdvisedArm": "identity_eval.agents.builtin.avf.AdvisedArm",
    "identity_eval.agents.avf.arm.AvfArm": "identity_eval.agents.builtin.avf.AvfArm",
    "identity_eval.agents.baseline.BaselineArm": "identity_eval.agents.builtin.baseline.BaselineArm",
    "identity_eval.agents.chat.arm.ChatArm": "identity_eval.agents.builtin.chat.arm.ChatArm",
    "identity_eval.agents.command.CommandArm": "identity_eval.agents.external.command.CommandArm",
    "identity_eval.agents.http.HttpArm": "identity_eval.agents.external.http.arm.HttpArm",
    "identity_eval.agents.memory.arm.MemoryArm": "identity_eval.agents.builtin.memory.arm.MemoryArm",
    "identity_eval.agents.python.arm.PythonArm": "identity_eval.agents.external.python.arm.PythonArm",
    "identity_lanes.persona.explain.lane.ExplainLane": "identity_lanes.explain.lane.ExplainLane",
    "identity_lanes.persona.explain.scorer.Replays": "identity_lanes.explain.scorer.Replays",
    "identity_lanes.persona.logs.LogsLane": "identity_lanes.logs.lane.LogsLane",
    "identity_lanes.persona.logs.NoAgent": "identity_lanes.logs.lane.NoAgent",
    "identity_lanes.persona.repair.lane.RepairLane": "identity_lanes.repair.lane.RepairLane",
    "identity_lanes.persona.repair.scorer.BeforeAndAfter": "identity_lanes.repair.scorer.BeforeAndAfter",
}
_FIRST_NAMES = {new: old for old, new in _MOVED.items()}


def build(node: Mapping[str, Any], key: str, kind: type) -> Any:
    """Build the class that a node's `_target_` names, from its other keys. It must be a `kind`."""
    path = tuple(key.split("."))
    options = dict(node)
    target = options.pop("_target_", None)
    try:
        cls = _resolve(_MOVED.get(str(target), str(target)))
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"{key}._target_: cannot import {target!r} ({error})", path) from None
    if not (isinstance(cls, type) and issubclass(cls, kind)):
        raise SettingError(
            f"{key}._target_: {target} is not a kind of {kind.__name__}. See docs/extending.md", path
        )
    if dataclasses.is_dataclass(cls):
        if unknown := sorted(options.keys() - {field.name for field in dataclasses.fields(cls)}):
            raise SettingError(f"unknown key '{key}.{unknown[0]}'", (*path, unknown[0]))
    elif not issubclass(cls, BaseModel):
        raise SettingError(f"{key}._target_: {target} must be a dataclass or a pydantic model", path)
    try:
        return TypeAdapter(cls).validate_python(options)
    except ValidationError as error:
        raise SettingError(explain_all(error.errors(), key), (*path, *error.errors()[0]["loc"])) from None


def option_names(node: Mapping[str, Any]) -> set[str] | None:
    """Return the keys that the node's model takes, or None if `build` will have to say what is wrong with it."""
    target = str(node.get("_target_"))
    with suppress(ImportError, AttributeError, ValueError):
        return {"_target_", *_resolve(_MOVED.get(target, target)).model_fields}
    return None


def as_first_named(node: Mapping[str, Any]) -> dict[str, Any]:
    """Return the node with its class's first path, so that moving the class changes no hash of the node."""
    target = node.get("_target_")
    return {**node, "_target_": _FIRST_NAMES.get(str(target), target)}


def own_code(*plugins: object) -> list[str]:
    """Hash the code of each plug-in that a user wrote, so that editing it makes its results out of date.

    A plug-in gives the hash of its module, and then that of each of the user's modules that it imports.
    Paths play no part, so moving the code keeps its results.
    """
    hashes = []
    for cls in map(type, plugins):
        if not _is_shipped(cls.__module__) and (source := inspect.getsourcefile(cls)):
            file = Path(source).absolute()
            others = {path.resolve() for path in plugin_sources(cls.__module__, file).files} - {
                file.resolve()
            }
            hashes += [source_hash(file), *sorted(map(source_hash, others))]
    return hashes


def _resolve(target: str) -> Any:
    """Import a target as it is on disk, even if its code was edited while this process was running."""
    parts = [] if _is_shipped(target) else target.partition(":")[0].split(".")
    # Only the first parts of a target name modules. One that was made in code raises the `ValueError`.
    with suppress(ModuleNotFoundError, ValueError):
        for name in (".".join(parts[: length + 1]) for length in range(len(parts))):
            file = getattr(sys.modules[name], "__file__", None) if name in sys.modules else file_of(name)
            if file and not is_library(Path(file)):
                unload_outdated(plugin_sources(name, Path(file).absolute()))
    return pkgutil.resolve_name(target)


def _is_shipped(name: str) -> bool:
    return name.split(".")[0] in SHIPPED_PACKAGES
