"""Building the lanes, arms and scorers that config names with `_target_`."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from identity_eval.core.errors import SettingError
from identity_eval.core.schema import digest, explain_all

_SHIPPED = ("identity_eval", "identity_lanes")


def build(node: Mapping[str, Any], key: str, *kinds: type) -> Any:
    """Validates the node's other keys as the fields of its target, which must be one of `kinds`."""
    path = tuple(key.split("."))
    options = dict(node)
    target = options.pop("_target_", None)
    try:
        cls = pkgutil.resolve_name(str(target))
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"{key}._target_: cannot import {target!r} ({error})", path) from None
    if not (isinstance(cls, type) and issubclass(cls, kinds)):
        raise SettingError(f"{key}._target_: {target} is not a kind of {kinds[0].__name__}", path)
    if dataclasses.is_dataclass(cls):
        if unknown := sorted(options.keys() - {field.name for field in dataclasses.fields(cls)}):
            raise SettingError(f"unknown key '{key}.{unknown[0]}'", (*path, unknown[0]))
    elif not issubclass(cls, BaseModel):
        raise SettingError(f"{key}._target_: {target} must be a dataclass or a pydantic model", path)
    try:
        return TypeAdapter(cls).validate_python(options)
    except ValidationError as error:
        raise SettingError(explain_all(error.errors(), key), (*path, *error.errors()[0]["loc"])) from None


def own_code(*plugins: object) -> list[str]:
    """A hash of the module of each plug-in that is a user's own, so that editing it outdates its results."""
    classes = [type(plugin) for plugin in plugins]
    files = (inspect.getsourcefile(cls) for cls in classes if cls.__module__.split(".")[0] not in _SHIPPED)
    return [digest(Path(file).read_bytes().hex()) for file in files if file]
