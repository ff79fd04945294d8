"""Defines the parts that models play, and their requests and responses, in one form for every provider."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, Protocol, get_args, runtime_checkable

from pydantic import Field

from identity_eval.core.exchange import KEY_MASK, Failure
from identity_eval.core.schema import Frozen
from identity_eval.models.config import ModelConfig, Price
from identity_eval.models.usage import Usage

Role = Literal["model", "judge", "user", "writer"]

ROLES: tuple[Role, ...] = get_args(Role)
# Every role but the subject's.
HELPERS = ROLES[1:]

Message = dict[str, Any]

# Raised when replies are read in a new way, so that cached ones are read again.
READER = 2

_ALWAYS_HASHED = ("messages", "seed", "tools", "schema")


@dataclass(frozen=True)
class Address:
    """Holds the URL that a call goes to, and its API key."""

    api_base: str | None
    api_key: str | None = field(repr=False)


@dataclass(frozen=True)
class Request:
    """One request to a model: its messages, a seed, and optionally tools or a JSON schema for the answer.

    `seed` is part of the cache key even if the provider takes no seed, so that each replicate is a new
    sample.
    """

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
        """The start of the system message, which other calls are likely to share."""
        first = self.messages[0] if self.messages else {}
        system = first.get("content") if first.get("role") == "system" else None
        shared = system[: len(system) - self.changing_characters] if isinstance(system, str) else ""
        return shared if shared.strip() else ""

    def identity(self) -> dict[str, Any]:
        """Return the fields that go into the cache key.

        A field outside `_ALWAYS_HASHED` counts only if it is not at its default, so adding one keeps existing
        keys.
        """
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
    """Holds a token with which a reply could have begun, and its probability."""

    text: str
    probability: float


class Completion(Frozen):
    """A model's response to one request, with its token counts and cost.

    If the call failed, `failure` says why.
    """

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
    # When the command that made this call started, in microseconds since 1970. Older caches do not hold it.
    made_at: int | None = None
    # Whether the model itself wrote the text of the key's mask, and not its key.
    wrote_mask: bool = False
    # Whether the server marked the answer as a refusal.
    refused: bool = False
    # The service tier that the provider says it used, such as "priority".
    tier: str = ""
    # Whether `first_tokens` were asked for so that no temperature distorts them. Older caches do not say.
    unscaled: bool = False

    @property
    def hides_key(self) -> bool:
        """Whether the model's API key was masked in its text or in a tool call."""
        said = [self.text, *(call.arguments for call in self.tool_calls)]
        return not self.wrote_mask and any(KEY_MASK in text for text in said)

    @property
    def is_unusable(self) -> bool:
        """Whether nothing came of the call, so that a later command makes it again."""
        return self.failure is not None and not (self.text.strip() or self.tool_calls)

    def cost_at(self, price: Price) -> float | None:
        """Return the call's cost in US dollars at this price, or None if it is unknown."""
        return price.of(self.tokens_in, self.tokens_out, self.tokens_cached, self.tokens_written)

    @property
    def usage(self) -> Usage:
        """The usage of this one call."""
        reason = self.failure.reason if self.failure else None
        if reason == "error":
            return Usage(errors=1)
        return Usage(
            calls=1,
            overflows=reason == "context_overflow",
            blocked=reason == "filtered" and self.tokens_in == 0,
            unusable=self.is_unusable,
            tokens_in=self.tokens_in,
            tokens_out=self.tokens_out,
            tokens_cached=self.tokens_cached,
            cost_usd=self.cost_usd,
            seconds=self.latency_s,
            dropped=list(self.dropped),
            made_at={self.made_at: 1} if self.made_at else {},
        )


class Model(Protocol):
    """A language model that is called through the gateway, with its cache, retries and budget.

    A failed call returns a completion with a `failure`. The only error that is raised is `CellError`.
    """

    @property
    def config(self) -> ModelConfig:
        """The model's settings."""
        ...

    async def complete(self, request: Request) -> Completion:
        """Send one request and return the model's response."""
        ...

    async def embed(self, config: ModelConfig, texts: list[str]) -> Completion:
        """Call the embedding model `config` and return its `vectors`. The usage counts as this model's."""
        ...


@runtime_checkable
class Switches(Protocol):
    def switched_to(self, config: ModelConfig) -> Model:
        """Return another model, whose usage counts as this one's."""
        ...
