"""Stores everything that a chat remembers."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from identity_eval.core.reply import ToolUse
from identity_eval.core.schema import Frozen
from identity_eval.core.storage import write_json

_STATE_FILE = "state.json"


class ToolRound(Frozen):
    """Holds the tool calls that the model made at once, and what it said beside them."""

    text: str = ""
    uses: tuple[ToolUse, ...]


class ChatTurn(Frozen):
    """Holds a message and its reply. A greeting has no message, and an unanswered turn has no reply."""

    message: str = ""
    # These came before the reply.
    rounds: tuple[ToolRound, ...] = ()
    reply: str = ""
    # Whether the persona went with the message again.
    repeats_persona: bool = False

    @property
    def uses(self) -> list[ToolUse]:
        return [use for one in self.rounds for use in one.uses]

    @property
    def whole_reply(self) -> str:
        """All that the model said in the turn."""
        return "\n\n".join(filter(None, [*(one.text for one in self.rounds), self.reply]))


class History(BaseModel):
    """Holds every turn of a chat, including those that are no longer sent to the model."""

    # Lost turns count too, and a greeting does not.
    turns: int = 0
    said: list[ChatTurn] = []
    # How many of the persona's repeats are no longer due.
    repeats: int = 0
    summary: str = ""
    # How many of `said` the summary stands for.
    summarised: int = 0

    @classmethod
    def opened_with(cls, greeting: str) -> Self:
        return cls(said=[ChatTurn(reply=greeting)] if greeting else [])

    @classmethod
    def load(cls, folder: Path | None) -> Self | None:
        path = folder / _STATE_FILE if folder else None
        return cls.model_validate_json(path.read_bytes()) if path and path.exists() else None

    def save(self, folder: Path | None) -> None:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            write_json(folder / _STATE_FILE, self)
