"""Reads the files that users write, with errors that name the file and the line, and writes files atomically."""

import copy
import json
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import jsonlines
import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from identity_eval.core import large_yaml
from identity_eval.core.errors import InputError
from identity_eval.core.schema import explain_all

MAX_BYTES = 64 * 2**20
MAX_YAML_CHARACTERS = 2 * 2**20
MAX_YAML_VALUES = 200_000
MAX_DEPTH = 32
# Up to this length, YAML is read by the pure parser, which is slow but takes all of YAML 1.2.
_SMALL_YAML = 50_000
_NOT_SPACE = re.compile(r"\S")

M = TypeVar("M", bound=BaseModel)


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """Read a UTF-8 file, with no-break spaces as spaces. One that is too large or unreadable is an `InputError`."""
    # Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
    return read_verbatim(path, max_bytes).replace("\u00a0", " ")


def read_verbatim(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """Read a file's text unchanged, except that a BOM is removed and line breaks become line feeds."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes // 2**20} MB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    return text


def read_jsonl(path: Path, model: type[M]) -> list[M]:
    """Read a JSON Lines file, and validate each line as `model`.

    Raise `InputError` with the line number for a bad record or a duplicate `id`.
    """
    return parse_jsonl(read_text(path), path, model)


def read_yaml(path: Path, model: type[M]) -> M:
    """Read a YAML file and validate it as `model`. Raise `InputError` with the line number if it is bad."""
    return parse_yaml(read_text(path), path, model)


def parse_jsonl(text: str, path: Path, model: type[M]) -> list[M]:
    """Parse one record from each line. If records have an `id`, it must be unique."""
    records: list[M] = []
    first_seen: dict[object, int] = {}
    for line, data in json_lines(text, path):
        try:
            record = model.model_validate(data)
        except ValidationError as error:
            raise InputError(f"{path}, line {line}: {explain_all(error.errors())}") from None
        name = getattr(record, "id", None)
        if name is not None and first_seen.setdefault(name, line) != line:
            raise InputError(f"{path}, line {line}: duplicate id '{name}', first on line {first_seen[name]}")
        records.append(record)
    return records


def lines_of(text: str) -> Iterator[str]:
    """Yield the lines one at a time, without a second copy of the text. Only a line feed ends a line."""
    return (line[0] for line in re.finditer(r".+\n?|\n", text))


def json_lines(
    text: str, path: Path, skip: Callable[[InputError], None] | None = None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the line number and the JSON object of each line in the text.

    Blank lines, comments and code fences are skipped. A bad line's error goes to `skip`, or else is raised.
    """
    found = False
    for line, raw in enumerate(lines_of(text), start=1):
        if not raw.strip() or raw.lstrip().startswith(("#", "//", "```")):
            continue
        try:
            yield line, _json_line(raw, f"{path}, line {line}", is_first=not found)
        except InputError as error:
            if skip is None:
                raise
            skip(error)
        found = True
    if not found:
        raise InputError(f"{path}: the file is empty but for comments")


def _json_line(raw: str, where: str, is_first: bool) -> dict[str, Any]:
    try:
        data: dict[str, Any] = jsonlines.Reader([raw.strip()], loads=_strict_json).read(type=dict)
    except jsonlines.InvalidLineError as error:
        if is_first and (layout := _other_json_layout(raw)):
            raise InputError(f"{where}: expected one JSON object a line, {layout}") from None
        cause = getattr(error.__cause__, "msg", error.__cause__) or "it holds another kind of value"
        raise InputError(f"{where}: expected one JSON object a line ({cause})") from None
    except RecursionError:
        raise _too_deep(where) from None
    _check_shape(data, where, limit=len(raw))
    return data


def json_values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value in the text, however it is laid out, with the line on which it starts.

    If the whole text is one array, yield its elements, one at a time.
    """
    decoder = json.JSONDecoder(object_pairs_hook=_without_duplicates)
    start = _after_space(text, 0)
    in_array = text.startswith("[", start) and not re.match(r"\s*\[.*\][ \t]*\n\s*\[", text)
    start = _after_space(text, start + in_array)
    line, counted = 1, 0
    while start < len(text) and not (in_array and text[start] == "]"):
        line, counted = line + text.count("\n", counted, start), start
        try:
            data, end = decoder.raw_decode(text, start)
        except ValueError as error:
            line, cause = getattr(error, "lineno", line), getattr(error, "msg", error)
            raise InputError(f"{path}, line {line}: not valid JSON ({cause})") from None
        except RecursionError:
            raise _too_deep(f"{path}, line {line}") from None
        _check_shape(data, f"{path}, line {line}", limit=end - start + 1)
        yield line, data
        start = _after_space(text, end)
        start = _after_space(text, start + text.startswith(",", start))
    if in_array and text[start:].strip() != "]":
        line += text.count("\n", counted, start)
        raise InputError(f"{path}, line {line}: not valid JSON (the file must end where its array does)")


def _after_space(text: str, start: int) -> int:
    found = _NOT_SPACE.search(text, start)
    return found.start() if found else len(text)


def _other_json_layout(first_line: str) -> str | None:
    """Recognise JSON that is not JSON Lines from its first line, and say how to convert it."""
    if re.match(r"\s*\[\s*(\{|$)", first_line):
        return "but the file is a JSON array. Convert it with: jq -c '.[]' FILE"
    if first_line.strip() == "{":
        return "but this object is spread over several lines. Convert it with: jq -c . FILE"
    return None


def parse_yaml(text: str, path: Path, model: type[M]) -> M:
    return validate_yaml(load_yaml(text, path), text, path, model)


def validate_yaml(data: dict[str, Any], text: str, path: Path, model: type[M]) -> M:
    """Validate `data` as `model`.

    `text` is the YAML that it came from, and gives an error its line number.
    """
    try:
        return model.model_validate(data)
    except ValidationError as error:
        errors = error.errors(include_url=False)
        raise InputError(f"{path}, line {yaml_line(text, errors[0]['loc'])}: {explain_all(errors)}") from None


def load_yaml(text: str, path: Path, most_values: int = MAX_YAML_VALUES) -> dict[str, Any]:
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{path}: larger than the limit of {MAX_YAML_CHARACTERS // 2**20} MB for YAML")
    try:
        small = len(text) <= _SMALL_YAML
        data = copy.deepcopy(_small_yaml(text)) if small else large_yaml.load(text, most_values, MAX_DEPTH)
    except large_yaml.TooManyValuesError:
        raise _too_many(str(path), most_values) from None
    except (MarkedYAMLError, yaml.MarkedYAMLError) as error:
        mark = error.problem_mark or error.context_mark
        problem = str(error.problem).split(" with value")[0]
        raise InputError(f"{path}, line {mark.line + 1 if mark else 1}: not valid YAML: {problem}") from None
    except (YAMLError, yaml.YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise _too_deep(str(path)) from None
    if data is None:
        raise InputError(f"{path}: the file is empty")
    if not isinstance(data, dict):
        raise InputError(f"{path}, line 1: expected lines of `key: value`")
    _check_shape(data, str(path), limit=most_values)
    return data


@lru_cache(maxsize=128)
def _small_yaml(text: str) -> Any:
    """Parse a small document.

    The result is cached, because every cell of a sweep reads the same few files.
    """
    return YAML(typ="safe", pure=True).load(text)


def yaml_line(text: str, keys: Sequence[str | int]) -> int:
    """Return the line number of the deepest of `keys` that the document has."""
    return _deepest(text, keys)[0]


def yaml_as_typed(text: str, keys: Sequence[str | int]) -> str:
    """Return the value at `keys` as it was typed, before YAML converted it to a number."""
    return str(_deepest(text, keys)[1].value)


def _deepest(text: str, keys: Sequence[str | int]) -> tuple[int, Any]:
    node = YAML(typ="safe", pure=True).compose(text) if len(text) <= _SMALL_YAML else large_yaml.compose(text)
    line: int = node.start_mark.line
    for key in keys:
        if node.id == "mapping":
            children = {str(name.value).lower(): (name, value) for name, value in node.value}
        elif node.id == "sequence":
            children = {str(index): (value, value) for index, value in enumerate(node.value)}
        else:
            break
        if str(key).lower() not in children:
            break
        start, node = children[str(key).lower()]
        line = start.start_mark.line
    return line + 1, node


def _strict_json(raw: str | bytes) -> Any:
    return json.loads(raw, object_pairs_hook=_without_duplicates)


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen: dict[str, Any] = {}
    for key, value in pairs:
        if key in seen:
            raise ValueError(f"duplicate key '{key}'")
        seen[key] = value
    return seen


def _check_shape(data: object, where: str, limit: int) -> None:
    """Refuse data that is too deep or has too many values.

    Values are counted with aliases expanded, because a few YAML aliases can stand for billions.
    """
    level, count = [data], 1
    for _ in range(MAX_DEPTH):
        holders = [one for one in level if isinstance(one, dict | list)]
        if (count := count + sum(map(len, holders))) >= limit:
            raise _too_many(where, limit)
        if not (
            level := [child for one in holders for child in (one.values() if isinstance(one, dict) else one)]
        ):
            return
    raise _too_deep(where)


def _too_many(where: str, limit: int) -> InputError:
    return InputError(f"{where}: more than the limit of {limit:,} values")


def _too_deep(where: str) -> InputError:
    return InputError(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels")


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file atomically, so that a reader never sees it half written."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(text.encode())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_json(path: Path, data: object, indent: int | None = 1) -> None:
    write_text(path, json_text(data, indent))


def json_text(data: object, indent: int | None = 1) -> str:
    return json.dumps(data, indent=indent, allow_nan=False, default=to_jsonable_python) + "\n"
