"""Finds the user's factory, either by its name or as the callable that was passed to `run`."""

import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from identity_eval.agents.external.process import AgentError
from identity_eval.agents.external.python.in_memory import loaded_digest
from identity_eval.agents.external.python.threads import Caller
from identity_eval.audit.state.tree import content_digest
from identity_eval.core.errors import InputError
from identity_eval.core.paths import user_path
from identity_eval.core.schema import suggestion
from identity_eval.core.user_code import factory_sources, file_of, unload_outdated

Factory = Callable[..., Any]

_GIVEN = "the callable "
# A short timeout for turns must not rule out a library that is slow to import.
_LEAST_IMPORT_SECONDS = 120

_given: ContextVar[Factory | None] = ContextVar("factory", default=None)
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
        return LoadedFactory(given, _hashes(_files_behind(given)), loaded_digest(given))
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
        module, files = _fresh_module(module_name, folder, Caller(name, max(timeout, _LEAST_IMPORT_SECONDS)))
    try:
        make = attrgetter(attribute)(module)
    except AttributeError:
        hint = suggestion(attribute, vars(module))
        raise InputError(f"arm.factory: {place} has nothing named '{attribute}'.{hint}") from None
    if not callable(make):
        raise InputError(f"arm.factory: {name} is {type(make).__name__}, which cannot be called")
    return LoadedFactory(make, files, loaded_digest(make) if module_name == "__main__" else None)


def _fresh_module(name: str, folder: Path, caller: Caller) -> tuple[ModuleType, dict[Path, str]]:
    """Import a module as it is on disk, and return it with the hash of each of its files."""
    # It stays, as for a script, since the agent may import more as it runs.
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    try:
        files = {}
        if file := file_of(name):
            sources = factory_sources(name, file)
            unload_outdated(sources)
            files = _hashes(sources.files)
        module: ModuleType = caller.call_now("its import", importlib.import_module, name)
    except ModuleNotFoundError:
        raise InputError(f"arm.factory: no module named '{name}' is in {Path.cwd()} or installed") from None
    except AgentError as error:
        raise InputError(f"arm.factory: {error}") from None
    finally:
        caller.close()
    if file and Path(module.__file__ or "").resolve() != file.resolve():
        raise InputError(f"arm.factory: another module named '{name}' is in use; give {file} another name")
    return module, files


def _files_behind(factory: object) -> list[Path]:
    """Return the user's files that a callable depends on. Code typed into a notebook has none."""
    while isinstance(factory, partial):
        factory = factory.func
    module = sys.modules.get(getattr(factory, "__module__", None) or "")
    file = Path(getattr(module, "__file__", None) or "")
    if not module or not file.is_file():
        return []
    return factory_sources(module.__spec__.name if module.__spec__ else file.stem, file.absolute()).files


def _hashes(files: list[Path]) -> dict[Path, str]:
    return {path: content_digest(path) for path in files}
