"""What goes to a model and what comes back, with no provider in sight."""

from dataclasses import dataclass, field, fields
from typing import Any, Protocol, runtime_checkable

from pydantic import Field

from identity_eval.core.reply import Failure
from identity_eval.core.schema import Frozen
from identity_eval.core.usage import Usage
from identity_eval.models.config import ModelConfig, Price

Message = dict[str, Any]

# Raised when replies are read in a new way, so that cached ones are read again.
READER = 2

_ALWAYS_HASHED = ("messages", "seed", "tools", "schema")


@dataclass(frozen=True)
class Address:
    """Where a call goes, and with which key."""

    api_base: str | None
    api_key: str | None = field(repr=False)


@dataclass(frozen=True)
class Request:
    """`seed` is part of the cache key even where the provider takes none, so replicates stay real."""

    messages: list[Message]
    seed: int
    tools: list[dict[str, Any]] | None = None
    schema: dict[str, Any] | None = None
    # Asks for one token only, with the probabilities of this many of the likeliest.
    first_tokens: int = 0

    # Hints for a provider's prefix cache, which change no reply: how many characters at the end of the system
    # message differ from turn to turn, and whether the next request will begin with all of these messages.
    changing_characters: int = field(default=0, compare=False)
    continues: bool = field(default=True, compare=False)

    @property
    def shared_prefix(self) -> str:
        """The start of the system message, which other calls are likely to have too."""
        first = self.messages[0] if self.messages else {}
        system = first.get("content") if first.get("role") == "system" else None
        shared = system[: len(system) - self.changing_characters] if isinstance(system, str) else ""
        return shared if shared.strip() else ""

    def identity(self) -> dict[str, Any]:
        """For the cache key. A field that the first release lacked counts only where it is not at its default."""
        return {
            one.name: getattr(self, one.name)
            for one in fields(self)
            if one.name in _ALWAYS_HASHED or (one.compare and getattr(self, one.name) != one.default)
        }


class ToolCall(Frozen):
    id: str
    name: str
    arguments: str
    # Fields that the provider needs back with the result, such as a signature.
    carried: dict[str, Any] = Field(default_factory=dict)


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
    # The parts of `tokens_in` that the provider read from its prefix cache, and wrote to it.
    tokens_cached: int = 0
    tokens_written: int = 0
    # The model's name as the server gave it.
    served: str = ""
    # Fields of the message that the provider needs back with the results of its tool calls.
    carried: dict[str, Any] = Field(default_factory=dict)
    reader: int = 1

    def cost_at(self, price: Price) -> float | None:
        return price.of(self.tokens_in, self.tokens_out, self.tokens_cached, self.tokens_written)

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
            tokens_cached=self.tokens_cached,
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


@runtime_checkable
class Switches(Protocol):
    def switched_to(self, config: ModelConfig) -> Model:
        """Another model, whose calls go on this one's account."""
        ...
