"""What goes to a model and what comes back, with no provider in sight."""

from dataclasses import dataclass, fields
from typing import Any, Protocol

from identity_eval.core.reply import Failure
from identity_eval.core.schema import Frozen
from identity_eval.core.usage import Usage
from identity_eval.models.config import ModelConfig

Message = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """`seed` is part of the cache key even where the provider takes none, so replicates stay real."""

    messages: list[Message]
    seed: int
    tools: list[dict[str, Any]] | None = None
    schema: dict[str, Any] | None = None
    # Asks for one token only, with the probabilities of this many of the likeliest.
    first_tokens: int = 0

    def identity(self) -> dict[str, Any]:
        """For the cache key. A field that the first release lacked counts only where it is not at its default."""
        return {
            field.name: getattr(self, field.name)
            for field in fields(self)
            if field.name in ("messages", "seed", "tools", "schema")
            or getattr(self, field.name) != field.default
        }


class ToolCall(Frozen):
    id: str
    name: str
    arguments: str


class Token(Frozen):
    """A token that a reply could have begun with."""

    text: str
    probability: float


class Completion(Frozen):
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    vectors: tuple[tuple[float, ...], ...] = ()
    # Empty unless they were asked for and the server gave them.
    first_tokens: tuple[Token, ...] = ()
    failure: Failure | None = None
    # None means that the provider did not say, which is not the same as free.
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost_usd: float | None = None
    latency_s: float = 0.0
    dropped: tuple[str, ...] = ()

    @property
    def usage(self) -> Usage:
        reason = self.failure.reason if self.failure else None
        if reason == "error":
            return Usage(errors=1)
        return Usage(
            calls=1,
            overflows=reason == "context_overflow",
            tokens_in=self.tokens_in,
            tokens_out=self.tokens_out,
            cost_usd=self.cost_usd,
            seconds=self.latency_s,
            dropped=list(self.dropped),
        )


class Model(Protocol):
    """A model behind the gateway. A failed call returns a `failure`; only a `CellError` is raised."""

    @property
    def config(self) -> ModelConfig: ...

    async def complete(self, request: Request) -> Completion: ...

    async def embed(self, config: ModelConfig, texts: list[str]) -> Completion:
        """Calls the embedding model `config` on this model's account, and fills `vectors`."""
        ...
