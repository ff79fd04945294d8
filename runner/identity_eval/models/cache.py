"""Finished calls, one file each, so that processes and machines can share them without a lock."""

from pathlib import Path

from pydantic import ValidationError

from identity_eval.core.storage import write_text
from identity_eval.models.types import Completion


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "v1"

    def get(self, key: str) -> Completion | None:
        try:
            return Completion.model_validate_json(self._path(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def put(self, key: str, completion: Completion) -> None:
        path = self._path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, completion.model_dump_json(exclude_defaults=True))

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"
