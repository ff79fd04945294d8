"""Finds and reloads a user's code, so that editing any of it makes its results out of date.

Imports are read from the source, so one inside a function counts too. One made with `importlib` does not.
"""

import ast
import importlib.util
import sys
import sysconfig
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from identity_eval.core.schema import digest

SHIPPED_PACKAGES = ("identity_eval", "identity_lanes")

_INSTALLED = ("site-packages", "dist-packages")
_STARTED = time.time()

# The hash of each path behind a user's module, when that module was last about to be imported.
_imported: dict[Path, str] = {}


@dataclass(frozen=True)
class Sources:
    """The code behind one module: its own file, and all that this imports at any depth."""

    # The folder that holds the module's top-level package, or else the module itself.
    root: Path
    # Every path that an import could refer to. A missing one counts, since adding it would change the code.
    paths: frozenset[Path]

    @property
    def files(self) -> list[Path]:
        return sorted(filter(Path.is_file, self.paths))


def factory_sources(module: str, file: Path) -> Sources:
    """Return the code behind a factory's module, with that of its packages.

    Imports are looked for in the module's own root folder and in the working folder.
    """
    return _follow(module, file, [file, *_files_for(_root_of(module, file), module)], [Path.cwd()])


def plugin_sources(module: str, file: Path) -> Sources:
    """Return the user's code behind a plug-in's module.

    Imports are looked for in the module's own root folder and in the user's folders on `sys.path`.
    """
    folders = [path for entry in sys.path if not is_library(path := Path(entry).absolute())]
    return _follow(module, file, [file], folders, skipped=SHIPPED_PACKAGES)


def source_hash(path: Path) -> str:
    """Return the hash of a file's content. It is empty if there is no such file."""
    return digest(path.read_bytes().hex()) if path.is_file() else ""


def file_of(module: str) -> Path | None:
    """Find a module's file, if it has one, without running any of its code. May raise `ModuleNotFoundError`."""
    top, *inner = module.split(".")
    if top == "__main__":
        return None
    importlib.invalidate_caches()
    spec = PathFinder.find_spec(top) or importlib.util.find_spec(top)
    for part in inner:
        folders = spec.submodule_search_locations if spec else None
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    if spec is None:
        raise ModuleNotFoundError(module)
    return Path(spec.origin) if spec.origin and spec.has_location else None


def unload_outdated(sources: Sources) -> None:
    """Forget the modules that would keep the next import from running this code as it is on disk.

    Otherwise, as in a notebook, the old code's results would be stored under the hash of the new code.
    """
    loaded = _loaded_files()
    loaded_files = set(loaded.values())
    hashes = {path: source_hash(path) for path in sources.paths}
    edited = {path for path, now in hashes.items() if _was_edited(path, now, loaded_files)}
    # An earlier agent or plug-in, in another folder, may have had a module of the same name.
    outdated = {
        file
        for name, file in loaded.items()
        if file in _imported
        and not file.is_relative_to(sources.root)
        and any(hashes.get(path) for path in _files_for(sources.root, name.partition(".")[0]))
    }
    if edited:
        # Who imports what is not searched among installed packages, so an edited one goes as a whole.
        outdated |= edited | _importers(edited, loaded) | set(filter(is_library, sources.paths))
    _unload(outdated, loaded)
    _imported.update(hashes)


def is_library(path: Path) -> bool:
    """Return whether a path is in the standard library or among the installed packages."""
    return bool(set(path.parts) & set(_INSTALLED)) or path.is_relative_to(sysconfig.get_path("stdlib"))


def _was_edited(path: Path, now: str, loaded: Collection[Path]) -> bool:
    if path in _imported:
        return _imported[path] != now
    # The user's own program imported it, at some time that is not known.
    return path in loaded and (not now or path.stat().st_mtime > _STARTED)


def _loaded_files() -> dict[str, Path]:
    """Return the file of each imported module, except `__main__`, by the module's name."""
    return {
        name: Path(file)
        for name, module in list(sys.modules.items())
        if name != "__main__" and isinstance(module, ModuleType) and (file := vars(module).get("__file__"))
    }


def _importers(paths: set[Path], loaded: dict[str, Path]) -> set[Path]:
    """Return the files of the user's loaded modules that import any of these paths, at any depth.

    If one is a package, its modules are included, because a package that is imported again does not regain them.
    """
    own = {
        name: file
        for name, file in loaded.items()
        if name.partition(".")[0] not in SHIPPED_PACKAGES and not is_library(file)
    }
    names = {name for name, file in own.items() if paths & plugin_sources(name, file.absolute()).paths}
    packages = tuple(f"{name}." for name in names)
    return {file for name, file in own.items() if name in names or name.startswith(packages)}


def _unload(files: set[Path], loaded: dict[str, Path]) -> None:
    """Forget the modules that were imported from these files, so that the next import reads them again."""
    for name in (name for name, file in loaded.items() if file in files):
        module = sys.modules.pop(name, None)
        package, _, child = name.rpartition(".")
        # A package with no __init__.py stays loaded, and would hand out the old module.
        if module and getattr(sys.modules.get(package), "__dict__", {}).get(child) is module:
            delattr(sys.modules[package], child)
    for file in files:
        # Bytecode passes for current after an edit of the same length within the same second.
        with suppress(OSError):
            Path(importlib.util.cache_from_source(str(file))).unlink()
    importlib.invalidate_caches()


def _root_of(module: str, file: Path) -> Path:
    depth = module.count(".") + (file.stem == "__init__")
    return file.parents[min(depth, len(file.parents) - 1)]


def _follow(
    module: str, file: Path, pending: list[Path], folders: Sequence[Path], skipped: Collection[str] = ()
) -> Sources:
    """Return the `pending` paths, and all that they import other than the `skipped` packages."""
    root = _root_of(module, file)
    roots = [root] if root.name in _INSTALLED else list(dict.fromkeys([root, *folders]))
    # Among installed packages, only its own is followed.
    within = root / module.partition(".")[0] if root.name in _INSTALLED else None
    found: set[Path] = set()
    while pending:
        path = pending.pop()
        is_followed = path == file or within is None or path.is_relative_to(within)
        if is_followed and path not in found:
            found.add(path)
            pending += _imports_of(path, roots, skipped) if path.is_file() else ()
    return Sources(root, frozenset(found))


def _imports_of(file: Path, roots: Sequence[Path], skipped: Collection[str]) -> Iterator[Path]:
    """Yield every path that an import in this file could refer to."""
    for level, name in _imports_in(file.read_bytes()):
        if level:
            for folder in file.parents[level - 1 : level]:
                if folder != roots[0]:
                    # `from . import LIMIT` reads the package's own file.
                    yield folder / "__init__.py"
                yield from _files_for(folder, name)
        elif name.partition(".")[0] not in skipped:
            yield from (path for root in roots for path in _files_for(root, name))


# Every cell of a sweep asks about the same files.
@lru_cache(maxsize=1024)
def _imports_in(source: bytes) -> list[tuple[int, str]]:
    """Return the dotted name of each import, with the number of dots that a relative one starts with."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # Importing it will say what is wrong.
        return []
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, one.name) for one in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [(node.level, f"{node.module or ''}.{one.name}") for one in node.names]
    return imports


def _files_for(folder: Path, dotted: str) -> Iterator[Path]:
    """Yield the paths where a module, and each package above it, could be."""
    for part in filter(None, dotted.split(".")):
        yield folder / f"{part}.py"
        folder /= part
        yield folder / "__init__.py"
