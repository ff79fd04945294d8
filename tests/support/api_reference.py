"""Writes docs/api.md from the docstrings of the names in `identity_eval.api`. Run it with `make api-docs`.

Signatures and docstrings are read from the source, so the page is the same under every version of Python. This also
keeps out inherited docstrings, and those that `dataclass` makes up.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from identity_eval import api

PAGE = Path(__file__).parents[2] / "docs" / "api.md"

_INTRODUCTION = """# API reference

Import every name from `identity_eval.api`. Most programs need only the first topic. [Extending](extending.md) and
[From Python](python.md) show the names in use. `make api-docs` writes this page from the docstrings."""
_TOPIC = re.compile(r" +# (.+)")
_NAME = re.compile(r' +"(\w+)",(?: +# (.+))?')

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Entry:
    """One name of the API. A constant or an alias has no `definition`."""

    name: str
    description: str
    definition: ast.ClassDef | Function | None = None


def topics() -> dict[str, list[Entry]]:
    """Return the entries of each topic, in the order of `api.__all__`."""
    found: dict[str, list[Entry]] = {}
    entries: list[Entry] = []
    for line in inspect.getsource(api).partition("\n__all__ = [")[2].splitlines()[1:]:
        if topic := _TOPIC.fullmatch(line):
            entries = found.setdefault(topic[1], [])
        elif name := _NAME.fullmatch(line):
            entries.append(Entry(name[1], name[2]) if name[2] else _from_source(name[1]))
    return found


def page() -> str:
    """Return the whole reference as Markdown."""
    by_topic = topics()
    contents = ["| Topic | Names |", "|---|---|"]
    blocks = []
    for topic, entries in by_topic.items():
        names = ", ".join(f"`{entry.name}`" for entry in entries)
        contents.append(f"| [{topic}](#{topic.lower().replace(' ', '-')}) | {names} |")
        blocks.append(f"## {topic}")
        blocks.extend(block for entry in entries for block in _blocks(entry) if block)
    return "\n\n".join([_INTRODUCTION, "\n".join(contents), *blocks]) + "\n"


def _from_source(name: str) -> Entry:
    value = inspect.unwrap(getattr(api, name))
    if inspect.isclass(value) or inspect.isfunction(value):
        for node in _parsed(inspect.getfile(value)).body:
            if isinstance(node, ast.ClassDef | Function) and node.name == value.__name__:
                return Entry(name, ast.get_docstring(node) or "", node)
    return Entry(name, "")


@cache
def _parsed(path: str) -> ast.Module:
    return ast.parse(Path(path).read_text(encoding="utf-8"))


def _blocks(entry: Entry) -> Iterator[str]:
    yield f"### `{entry.name}`"
    if isinstance(entry.definition, Function):
        yield f"`{_signature(entry.definition, entry.name)}`"
    yield entry.description
    if isinstance(entry.definition, ast.ClassDef):
        yield "\n".join(_members(entry.definition, entry.name))


def _members(definition: ast.ClassDef, name: str) -> Iterator[str]:
    """Yield a list item for the base classes, the constructor, and each public field and method."""
    if bases := [ast.unparse(base) for base in definition.bases]:
        yield "- Extends " + ", ".join(f"`{base}`" for base in bases)
    for node in definition.body:
        if isinstance(node, ast.AnnAssign) and not ast.unparse(node.target).startswith("_"):
            yield f"- `{ast.unparse(node.target)}: {ast.unparse(node.annotation)}`"
        elif isinstance(node, Function) and (node.name == "__init__" or not node.name.startswith("_")):
            signature = _signature(node, name if node.name == "__init__" else node.name)
            description = " ".join((ast.get_docstring(node) or "").split())
            yield f"- `{signature}`" + (f": {description}" if description else "")


def _signature(function: Function, name: str) -> str:
    returns = ast.unparse(function.returns) if function.returns else "None"
    if any(ast.unparse(decorator).endswith("property") for decorator in function.decorator_list):
        return f"{name}: {returns}"
    parameters = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(function.args))
    prefix = "async " if isinstance(function, ast.AsyncFunctionDef) else ""
    return f"{prefix}{name}({parameters})" + ("" if returns == "None" else f" -> {returns}")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
