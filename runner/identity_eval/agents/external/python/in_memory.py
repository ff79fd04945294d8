"""Hashes a callable as it is in memory.

Its source would not do. Two closures share one source, and a notebook sets a prompt in another cell.
"""

import dataclasses
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import CellType, CodeType, FunctionType

from pydantic import BaseModel

from identity_eval.core.schema import digest
from identity_eval.core.user_code import is_library

_PLAIN = (str, bytes, int, float, type(None), PurePath, Enum)
_MAX_DEPTH = 40


def loaded_digest(factory: object) -> str:
    """Hash a factory's code as it is in memory, with the user's functions, classes and values that it names."""
    seen: dict[int, object] = {}

    def described(value: object, depth: int) -> object:
        if isinstance(value, _PLAIN):
            return repr(value)
        if id(value) in seen or depth > _MAX_DEPTH:
            return None
        seen[id(value)] = value
        parts = [described(part, depth + 1) for part in _parts_of(value)]
        return [type(value).__name__, sorted(parts, key=str) if isinstance(value, set | frozenset) else parts]

    return digest(described(factory, 0))


def _parts_of(value: object) -> Sequence[object]:
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, FunctionType):
        return _parts_of_function(value)
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod | property):
        return [value.fget if isinstance(value, property) else value.__func__]
    if isinstance(value, type):
        return [
            value.__name__,
            *([value.__bases__, dict(vars(value))] if _is_users(value.__module__) else []),
        ]
    if dataclasses.is_dataclass(value):
        return [type(value), *(getattr(value, one.name, None) for one in dataclasses.fields(value))]
    if isinstance(value, BaseModel) or _is_users(type(value).__module__):
        return [type(value), getattr(value, "__dict__", None)]
    return []


def _parts_of_function(function: FunctionType) -> Sequence[object]:
    wrapped = getattr(function, "__wrapped__", None)
    # A decorator gives its wrapper the module's name of what it wraps, so only its globals say whose it is.
    if not _is_users(function.__globals__.get("__name__")):
        return [function.__qualname__, wrapped]
    names = sorted(set(_names_in(function.__code__)))
    named = _chosen(function.__globals__, names)
    # As in `prompts.SYSTEM`.
    modules = filter(inspect.ismodule, named.values())
    attributes = [_chosen(vars(module), names) for module in modules if _is_users(module.__name__)]
    closed_over = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, closed_over, named, attributes]


def _chosen(namespace: Mapping[str, object], names: Sequence[str]) -> dict[str, object]:
    return {name: namespace[name] for name in names if name in namespace}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _is_users(module: str | None) -> bool:
    file = Path(getattr(sys.modules.get(module or ""), "__file__", None) or "")
    return module == "__main__" or not (is_library(file) or module in sys.builtin_module_names)
