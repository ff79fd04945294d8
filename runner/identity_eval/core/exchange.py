"""What is said to an agent (a turn), what it gives back (a reply), and the two together (an exchange)."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from identity_eval.core.schema import Frozen, Hashed

# What stands in place of a secret from the environment, and of a model's own API key.
SECRET_MASK = "[hidden]"
KEY_MASK = "[key]"
_MASK_EXPLAINED = "[a real secret, such as an API key, stood here in full; it was masked afterwards]"

FailureReason = Literal[
    "empty", "truncated", "filtered", "error", "context_overflow", "tool_rounds", "unreadable"
]

# A key among a run's findings. It is present if the lane looked at its verdict, and true if it then stopped early.
STOPPED_EARLY = "stopped_early"
# A key among a reply's signals. It marks a logged turn that rightly has calls and no text, such as a handoff.
SAID_NOTHING = "said_nothing"


class Failure(Frozen):
    """Why there is no answer to score."""

    reason: FailureReason
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


class ToolUse(Frozen, Hashed):
    """Records one tool call that an agent made, with its arguments and its result."""

    always_hashed = frozenset({"name", "arguments", "result", "error", "repaired"})

    name: str
    arguments: dict[str, Any] = {}
    result: str = ""
    error: bool = False
    repaired: bool = False
    # False where a log or an external agent gave no result for it.
    has_result: bool = True
    # False where a log left them out.
    has_arguments: bool = True
    # The calls whose results had not yet come when it was made, counted back from it: 1 is the call just before.
    pending: tuple[int, ...] = ()
    # False where an external agent did not say whether it made this call together with those before it.
    has_step: bool = True


def made_together(uses: Iterable[ToolUse]) -> tuple[ToolUse, ...]:
    """Mark calls as made in one message, so that none of them knew another's result."""
    return tuple(use.model_copy(update={"pending": tuple(range(1, n + 1))}) for n, use in enumerate(uses))


class Reply(Frozen):
    """One turn's outcome. `signals` is what the agent's own machinery reports, such as gate firings."""

    text: str = ""
    failure: Failure | None = None
    reasoning: str = ""
    tools: tuple[ToolUse, ...] = ()
    signals: dict[str, Any] = Field(default_factory=dict)
    # Whether a real secret was masked anywhere in the reply.
    has_secret: bool = False
    # The text before masking, for checks in code. It is never stored.
    unmasked: str | None = Field(default=None, exclude=True, repr=False)
    # Whether the unmasked text broke each check in code, by the check's hash. Stored in place of that text.
    unmasked_breaks: dict[str, bool] = Field(default_factory=dict)

    def explain_masks(self, text: str) -> str:
        """Return a text from this reply for a judge, with each mask saying that a real secret stood there."""
        if not self.has_secret:
            return text
        return text.replace(SECRET_MASK, _MASK_EXPLAINED).replace(KEY_MASK, _MASK_EXPLAINED)

    @property
    def why_unscored(self) -> str | None:
        if self.failure:
            return str(self.failure)
        return None if self.text.strip() else "empty"

    @property
    def why_lost(self) -> str | None:
        """The same, except that a turn in which nothing was said has lost nothing, and can keep a rule."""
        return None if self.signals.get(SAID_NOTHING) else self.why_unscored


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
