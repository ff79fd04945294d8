"""Follows the imports of a user's module, so that editing any of its code makes its results out of date.

Imports are read from the source, so one inside a function counts too. One made with `importlib` does not.
"""

import ast
import importlib.util
import sys
import sysconfig
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import ModuleType

SHIPPED_PACKAGES = ("identity_eval", "identity_lanes")

_INSTALLED = ("site-packages", "dist-packages")
_STARTED = time.time()


def imported_files(module: str, file: Path) -> list[Path]:
    """Return the files of a factory's module, of its packages, and of all that they import at any depth.

    Imports are looked for in the module's own root folder and in the working folder.
    """
    root = _root_of(module, file)
    return _follow(module, file, [file, *_files_for(root, module)], [Path.cwd()])


def plugin_files(module: str, file: Path) -> list[Path]:
    """Return the file of a plug-in's module, and the user's files that it imports at any depth.

    Imports are looked for in the module's own root folder and in the user's folders on `sys.path`.
    """
    folders = [path for entry in sys.path if not is_library(path := Path(entry).absolute())]
    return _follow(module, file, [file], folders, skipped=SHIPPED_PACKAGES)


def is_library(path: Path) -> bool:
    """Return whether a path is in the standard library or among the installed packages."""
    return bool(set(path.parts) & set(_INSTALLED)) or path.is_relative_to(sysconfig.get_path("stdlib"))


def edited_since_start(file: Path) -> bool:
    """Return whether a file was written after this process imported identity-eval."""
    return file.stat().st_mtime > _STARTED


def modules_by_file() -> Iterator[tuple[str, str]]:
    """Yield the file and the name of each imported module, except `__main__`."""
    for name, module in list(sys.modules.items()):
        if name != "__main__" and isinstance(module, ModuleType) and (file := vars(module).get("__file__")):
            yield file, name


def files_that_import(files: set[Path]) -> set[Path]:
    """Return the files of the user's loaded modules that import any of these files, at any depth.

    If one is a package, its modules are included, because a package that is imported again does not regain them.
    """
    loaded = {
        name: Path(file)
        for file, name in modules_by_file()
        if name.partition(".")[0] not in SHIPPED_PACKAGES and not is_library(Path(file))
    }
    names = {name for name, file in loaded.items() if files.intersection(plugin_files(name, file.absolute()))}
    packages = tuple(f"{name}." for name in names)
    return {file for name, file in loaded.items() if name in names or name.startswith(packages)}


def unload(files: Iterable[Path]) -> None:
    """Forget the modules that were imported from these files, so that the next import reads them again."""
    names = set(map(str, files))
    for file, name in modules_by_file():
        if file in names:
            module = sys.modules.pop(name)
            package, _, child = name.rpartition(".")
            # A package with no __init__.py stays loaded, and would hand out the old module.
            if getattr(sys.modules.get(package), "__dict__", {}).get(child) is module:
                delattr(sys.modules[package], child)
    for file in names:
        # Bytecode passes for current after an edit of the same length within the same second.
        with suppress(OSError):
            Path(importlib.util.cache_from_source(file)).unlink()


def _root_of(module: str, file: Path) -> Path:
    """Return the folder that holds the module's top-level package, or else the module itself."""
    depth = module.count(".") + (file.stem == "__init__")
    return file.parents[min(depth, len(file.parents) - 1)]


def _follow(
    module: str, file: Path, pending: list[Path], folders: Sequence[Path], skipped: Collection[str] = ()
) -> list[Path]:
    """Return the `pending` files that exist, and all that they import other than the `skipped` packages."""
    root = _root_of(module, file)
    roots = [root] if root.name in _INSTALLED else list(dict.fromkeys([root, *folders]))
    # Among installed packages, only its own is followed.
    within = root / module.partition(".")[0] if root.name in _INSTALLED else None
    found: set[Path] = set()
    while pending:
        path = pending.pop()
        is_followed = path == file or within is None or path.is_relative_to(within)
        if is_followed and path not in found and path.is_file():
            found.add(path)
            pending += _imports_of(path, roots, skipped)
    return sorted(found)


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
