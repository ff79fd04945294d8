"""Writes files atomically, so that a reader, or a run after a crash, never sees half a file."""

import json
import uuid
from pathlib import Path

from pydantic_core import to_jsonable_python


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
    write_text(path, json.dumps(data, indent=indent, allow_nan=False, default=to_jsonable_python) + "\n")
