"""Defines the input and output of an arm's cost estimate. All sizes are in tokens."""

from dataclasses import dataclass

# Tool descriptions and working memory, which an arm adds to the lane's prompt.
TOOL_TOKENS = 600


@dataclass(frozen=True)
class Conversation:
    """Describes the size of a lane's typical conversation with one agent."""

    turns: int
    # The persona, the lane's teaching and task, and one message.
    first_prompt: int
    persona: int
    message: int
    reply: int
    work_tools: bool
    # The descriptions of the persona's own tools, and whether the model calls tools natively.
    tools: int = 0
    native_tools: bool = True

    @property
    def shared(self) -> int:
        """The number of tokens at the start that are the same in every call."""
        return max(0, self.first_prompt - self.message)


@dataclass(frozen=True)
class Calls:
    """Describes a number of model calls that all have the same size."""

    count: float
    tokens_in: int
    tokens_out: int
    # "model", or a key of `Arm.other_models`.
    model: str = "model"
    # How many of the tokens in begin an earlier call too, so that a provider may have them cached.
    repeated: int = 0
