"""What an agent gives back for one turn."""

from typing import Any, Literal

from identity_eval.core.schema import Frozen

FailureReason = Literal[
    "empty", "truncated", "filtered", "error", "context_overflow", "tool_rounds", "unreadable"
]


class Failure(Frozen):
    """Why there is no answer to score."""

    reason: FailureReason
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


class ToolUse(Frozen):
    """Records one tool call that an agent made, with its arguments and its result."""

    name: str
    arguments: dict[str, Any] = {}
    result: str = ""
    error: bool = False
    repaired: bool = False


class Reply(Frozen):
    """One turn's outcome. `signals` is what the agent's own machinery reports, such as gate firings."""

    text: str = ""
    failure: Failure | None = None
    reasoning: str = ""
    tools: tuple[ToolUse, ...] = ()
    signals: dict[str, Any] = {}

    @property
    def why_unscored(self) -> str | None:
        if self.failure:
            return str(self.failure)
        return None if self.text.strip() else "empty"
