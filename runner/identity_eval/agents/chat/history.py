"""All that a chat remembers."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from identity_eval.core.schema import Frozen
from identity_eval.core.storage import write_json

_STATE_FILE = "state.json"


class Said(Frozen):
    """A message and its reply."""

    message: str
    reply: str


class History(BaseModel):
    # Lost turns count too.
    turns: int = 0
    said: list[Said] = []

    @classmethod
    def load(cls, folder: Path | None) -> Self | None:
        path = folder / _STATE_FILE if folder else None
        return cls.model_validate_json(path.read_bytes()) if path and path.exists() else None

    def save(self, folder: Path | None) -> None:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            write_json(folder / _STATE_FILE, self)
