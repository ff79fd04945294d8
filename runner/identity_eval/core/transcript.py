"""What was said in a run: all that scorers may read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from pydantic import BaseModel

from identity_eval.core.profile import Profile
from identity_eval.core.reply import Reply
from identity_eval.core.schema import Frozen

M = TypeVar("M", bound=BaseModel)

# A key among a run's findings. It is present if the lane looked at its verdict, and true if it then stopped early.
STOPPED_EARLY = "stopped_early"


class Turn(Frozen):
    """Something said to an agent. `id` is the case or turn that scores refer to."""

    id: str
    prompt: str
    condition: str = ""
    kind: str = ""
    # Where a run has several under one condition, the conversation that it is part of.
    conversation: str = ""
    # The lane's own record of the truth about this turn.
    data: dict[str, Any] = {}


class Exchange(Reply, Turn):
    """A turn with its reply: one line of transcript.jsonl."""

    @classmethod
    def of(cls, turn: Turn, reply: Reply) -> "Exchange":
        return cls(**vars(turn), **vars(reply))


@dataclass(frozen=True)
class Transcript:
    """Holds all that a run collected: its exchanges, the profile under test, the script and the lane's findings."""

    exchanges: tuple[Exchange, ...]
    axis: Profile
    # What the lane loaded before the run, and what it found besides replies, both as stored JSON.
    script: dict[str, Any]
    findings: dict[str, Any]

    @cached_property
    def replies(self) -> tuple[Exchange, ...]:
        """Only the exchanges that have an answer. To count the lost ones too, score `exchanges`."""
        return tuple(exchange for exchange in self.exchanges if exchange.why_unscored is None)

    def script_as(self, model: type[M]) -> M:
        return model.model_validate(self.script)
