"""Finds the user's factory, either by its name or as the callable that was passed to `run`."""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.machinery import PathFinder
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from identity_eval.agents.external.process import AgentError
from identity_eval.agents.external.python.sources import files_of, loaded_digest
from identity_eval.agents.external.python.threads import Caller
from identity_eval.audit.state.tree import content_digest
from identity_eval.core.errors import InputError
from identity_eval.core.paths import user_path
from identity_eval.core.schema import suggestion
from identity_eval.core.user_code import edited_since_start, imported_files, unload

Factory = Callable[..., Any]

_GIVEN = "the callable "
# A short timeout for turns must not rule out a library that is slow to import.
_LEAST_IMPORT_SECONDS = 120

_given: ContextVar[Factory | None] = ContextVar("factory", default=None)
# The hash of each file behind a module, when that was last imported.
_imported: dict[str, dict[Path, str]] = {}
_importing = threading.Lock()


@dataclass(frozen=True)
class LoadedFactory:
    """Holds a factory and the hash of each of its files."""

    make: Factory
    files: dict[Path, str]
    # Of a callable as it is in memory, where no file may show what it holds.
    in_memory: str | None = None


@contextmanager
def standing_in(factory: Factory) -> Iterator[str]:
    """Register this callable for the length of the block, and yield the name under which `load` finds it."""
    if not callable(factory):
        raise InputError(
            f"factory must be a callable, not {type(factory).__name__}; a name goes in arm.factory"
        )
    token = _given.set(factory)
    try:
        yield _GIVEN + getattr(factory, "__name__", type(factory).__name__)
    finally:
        _given.reset(token)


def load(name: str, timeout: float) -> LoadedFactory:
    """Load the factory that is named as `module:name` or `path/to/file.py:name`."""
    if name.startswith(_GIVEN):
        if (given := _given.get()) is None:
            raise InputError(f"arm.factory: {name} exists only in the process that gave it; use module:name")
        return LoadedFactory(given, _hashes(files_of(given)), loaded_digest(given))
    place, _, attribute = name.rpartition(":")
    folder, module_name = Path.cwd(), place
    if place.endswith(".py"):
        file = user_path(place).absolute()
        if not file.is_file():
            raise InputError(f"arm.factory: {place}: no such file in {folder}")
        folder, module_name = file.parent, file.stem
    elif not all(part.isidentifier() for part in [*place.split("."), *attribute.split(".")]):
        raise InputError(f"arm.factory: write module:name, such as agent:make_agent, not '{name}'")
    with _importing:
        module = _fresh_module(module_name, folder, Caller(name, max(timeout, _LEAST_IMPORT_SECONDS)))
        files = _imported[module_name]
    try:
        make = attrgetter(attribute)(module)
    except AttributeError:
        hint = suggestion(attribute, vars(module))
        raise InputError(f"arm.factory: {place} has nothing named '{attribute}'.{hint}") from None
    if not callable(make):
        raise InputError(f"arm.factory: {name} is {type(make).__name__}, which cannot be called")
    return LoadedFactory(make, files, loaded_digest(make) if module_name == "__main__" else None)


def _fresh_module(name: str, folder: Path, caller: Caller) -> ModuleType:
    """Import a module, and import it again if its files have changed.

    Otherwise old code would be measured under the hash of the new code.
    """
    try:
        # It stays, as for a script, since the agent may import more as it runs.
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
        importlib.invalidate_caches()
        file = _file_of(name)
        files = _hashes(imported_files(name, file) if file else [])
        is_stale = _imported[name] != files if name in _imported else any(map(edited_since_start, files))
        if is_stale:
            unload({*files, *_imported.get(name, ())})
        module: ModuleType = caller.call_now("its import", importlib.import_module, name)
    except AgentError as error:
        raise InputError(f"arm.factory: {error}") from None
    finally:
        caller.close()
    if file and Path(module.__file__ or "").resolve() != file.resolve():
        raise InputError(f"arm.factory: another module named '{name}' is in use; give {file} another name")
    _imported[name] = files
    return module


def _file_of(name: str) -> Path | None:
    """Find a module's file without running any of its code."""
    top, *inner = name.split(".")
    if top == "__main__":
        return None
    spec = PathFinder.find_spec(top) or importlib.util.find_spec(top)
    for part in inner:
        folders = spec.submodule_search_locations if spec else None
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    if spec is None:
        raise InputError(f"arm.factory: no module named '{name}' is in {Path.cwd()} or installed")
    return Path(spec.origin) if spec.origin and spec.has_location else None


def _hashes(files: list[Path]) -> dict[Path, str]:
    return {path: content_digest(path) for path in files}
