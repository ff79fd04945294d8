"""What the baseline and chat agents share: all that they remember is one value, saved in one file."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from identity_eval.agents.contract import Agent
from identity_eval.core.exchange import Reply
from identity_eval.core.files import write_json

_STATE_FILE = "state.json"


class SavedState(BaseModel):
    """An agent's whole memory. With no folder, it is neither loaded nor saved."""

    @classmethod
    def load(cls, folder: Path | None, **fresh: object) -> Self:
        """Return the state that was saved in the folder, or else a new one with the `fresh` fields."""
        path = folder / _STATE_FILE if folder else None
        return cls.model_validate_json(path.read_bytes()) if path and path.exists() else cls(**fresh)

    def save(self, folder: Path | None) -> None:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            write_json(folder / _STATE_FILE, self)


class CopyingAgent(ABC):
    """An agent that answers a probe with a copy of itself, and does nothing between turns."""

    @abstractmethod
    def fork(self) -> AbstractAsyncContextManager[Agent]: ...

    async def probe(self, text: str) -> Reply:
        async with self.fork() as copy:
            return await copy.send(text)

    async def settle(self) -> None:
        """Return at once, since it does no background work."""
        return
