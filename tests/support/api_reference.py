"""Writes docs/api.md from the docstrings of the names in `identity_eval.api`. Run it with `make api-docs`.

Signatures and docstrings are read from the source, so the page is the same under every version of Python. This also
keeps out inherited docstrings, and those that `dataclass` makes up.
"""

import ast
import copy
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
[From Python](python.md) show the names in use. `help(NAME)` gives the types and the whole docstring.
`make api-docs` writes this page."""
# Almost every class has one of these, so naming them says nothing.
_COMMON_BASES = {"Frozen", "Authored", "Hashed"}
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
    blocks = [_INTRODUCTION]
    for topic, entries in topics().items():
        blocks += [f"## {topic}", "\n".join(line for entry in entries for line in _lines(entry))]
    return "\n\n".join(blocks) + "\n"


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


def _lines(entry: Entry) -> Iterator[str]:
    """Yield the entry's list item, and below a class its public bases, attributes and methods."""
    definition = entry.definition
    title = _signature(definition, entry.name) if isinstance(definition, Function) else entry.name
    yield f"- **`{title}`**: {_first_paragraph(entry.description)}"
    if not isinstance(definition, ast.ClassDef):
        return
    bases = [ast.unparse(base) for base in definition.bases]
    functions = [node for node in definition.body if isinstance(node, Function) and node.name[0] != "_"]
    fields = [ast.unparse(node.target) for node in definition.body if isinstance(node, ast.AnnAssign)]
    members = {
        "Extends": [base for base in bases if base in api.__all__ and base not in _COMMON_BASES],
        "Attributes": [name for name in fields if name[0] != "_"]
        + [function.name for function in functions if _is_property(function)],
        "Methods": [_signature(one, one.name) for one in functions if not _is_property(one)],
    }
    for label, names in members.items():
        if names:
            yield f"  - {label}: " + ", ".join(f"`{name}`" for name in names)


def _first_paragraph(docstring: str) -> str:
    return " ".join(docstring.partition("\n\n")[0].split())


def _is_property(function: Function) -> bool:
    return any(ast.unparse(decorator).endswith("property") for decorator in function.decorator_list)


def _signature(function: Function, name: str) -> str:
    """Return the signature without its types."""
    bare = copy.deepcopy(function.args)
    for parameter in ast.walk(bare):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    parameters = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(bare))
    prefix = "async " if isinstance(function, ast.AsyncFunctionDef) else ""
    return f"{prefix}{name}({parameters})"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
