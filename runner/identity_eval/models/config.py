"""Defines a model's endpoint and sampling settings. Subjects and judges use the same schema."""

import os
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from identity_eval.core.errors import InputError
from identity_eval.core.schema import Frozen, Hashed, Text
from identity_eval.core.stored_settings import lacking
from identity_eval.core.text.secrets import is_pasted_key
from identity_eval.models.embedded.weights import is_embedded_name, weights_identity

# litellm's names for a plain OpenAI-style server, and for Ollama's chat API.
OPENAI_STYLE = "hosted_vllm"
OLLAMA = "ollama_chat"

_EMBEDDED_CONTEXT = 8192
_OWN_KEY = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
# Ollama reads any other field only inside `options`, and ignores it elsewhere.
_OLLAMA_FIELDS = frozenset(
    {
        "options",
        "think",
        "thinking",
        "reasoning_effort",
        "keep_alive",
        "truncate",
        "shift",
        "format",
        "stream",
    }
    | {"logprobs", "top_logprobs"}
)
_NO_PART_OF_A_REPLY = {"api_key_env", "timeout", "retries", "price", "logprobs", "good_endings"}


class Price(Frozen):
    """Holds prices in US dollars for a million tokens.

    Reading from and writing to a provider's cache cost the same as `input`, unless their prices are set.
    """

    input: float | None = Field(None, ge=0)
    output: float | None = Field(None, ge=0)
    cached: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)

    @property
    def known(self) -> bool:
        return self.input is not None and self.output is not None

    def of(
        self, tokens_in: float | None, tokens_out: float | None, cached: float = 0, written: float = 0
    ) -> float | None:
        """Return the cost in US dollars, or None if it is unknown.

        `cached` and `written` are parts of `tokens_in`.
        """
        if self.input == 0 and self.output == 0:
            return 0.0
        if self.input is None or self.output is None or tokens_in is None or tokens_out is None:
            return None
        plain = (tokens_in - cached - written) * self.input
        reading = cached * (self.input if self.cached is None else self.cached)
        # The list gives 0 where writing costs nothing extra.
        writing = written * (self.cache_write or self.input)
        return (plain + reading + writing + tokens_out * self.output) / 1e6


class Route(NamedTuple):
    """Holds litellm's name for a provider, and that provider's name for the model."""

    provider: str
    name: str


class ModelConfig(Frozen, Hashed):
    """Says which model to call, where it is, and how to sample from it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    always_hashed = frozenset(
        {"provider", "name", "api_base", "temperature", "max_tokens", "extra_body", "tools", "context_window"}
    )

    provider: Literal["embedded", "openai_compatible", "ollama", "openai", "anthropic"]
    name: Text
    api_base: str | None = None
    api_key_env: str | None = None
    temperature: float | None = Field(0.3, ge=0)
    max_tokens: int = Field(1024, gt=0)
    extra_body: dict[str, Any] = {}
    tools: Literal["native", "schema"] = "native"
    # Whether a judge may be read from its token probabilities.
    logprobs: bool = True
    context_window: int | None = Field(None, gt=0)
    # Finish reasons that mean a whole reply on this server, besides the usual ones.
    good_endings: tuple[str, ...] = ()
    timeout: float = Field(120, gt=0)
    retries: int = Field(4, ge=0, le=20)
    price: Price = Price()

    @field_validator("api_base")
    @classmethod
    def _is_a_plain_url(cls, url: str | None) -> str | None:
        # A stored run opens without its private values, as long as this model is not called.
        if url is None or lacking(url):
            return url
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("give a URL such as http://localhost:8000/v1")
        if parts.username or parts.password or parts.query:
            raise ValueError("the URL is stored with the run, so put credentials in api_key_env instead")
        return url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable_name(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("give the name of an environment variable, not the key itself")
        return name

    @field_validator("good_endings", mode="before")
    @classmethod
    def _null_is_a_word(cls, endings: object) -> object:
        return [ending or "null" for ending in endings] if isinstance(endings, list) else endings

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.provider == "openai_compatible" and not self.api_base:
            raise ValueError("an OpenAI-compatible server needs api_base, such as http://localhost:8000/v1")
        if self.embedded and self.api_base:
            raise ValueError("the embedded model takes no api_base; for a server, choose openai_compatible")
        return self

    @property
    def embedded(self) -> bool:
        return self.provider == "embedded" and is_embedded_name(self.name)

    @property
    def local(self) -> bool:
        return self.embedded or self.route.provider == OLLAMA

    @property
    def route(self) -> Route:
        if self.embedded:
            return Route(OPENAI_STYLE, "embedded")
        if self.provider == "openai_compatible":
            return Route(OPENAI_STYLE, self.name)
        if self.provider == "ollama":
            return Route(OLLAMA, self.name.removeprefix("ollama_chat/").removeprefix("ollama/"))
        prefix, slash, rest = self.name.partition("/")
        if not slash:
            return Route(self.provider, self.name)
        # litellm's `ollama/` route flattens the chat and loses tools.
        return Route(OLLAMA if prefix == "ollama" else prefix, rest)

    @property
    def extra_fields(self) -> dict[str, Any]:
        """The fields of `extra_body`, each moved to where the provider reads it."""
        extra = self.extra_body
        if self.route.provider != OLLAMA or extra.keys() <= _OLLAMA_FIELDS:
            return extra
        options = {key: value for key, value in extra.items() if key not in _OLLAMA_FIELDS}
        others = {key: value for key, value in extra.items() if key in _OLLAMA_FIELDS}
        return others | {"options": options | (extra.get("options") or {})}

    @property
    def label(self) -> str:
        return PurePath(self.name).name if self.embedded else self.name

    @property
    def context_limit(self) -> int | None:
        return self.context_window or (_EMBEDDED_CONTEXT if self.embedded else None)

    @property
    def endpoint(self) -> str:
        """A name for the server. Calls with the same endpoint share one concurrency limit."""
        if self.embedded:
            return f"{self.name} {self.context_limit}"
        return self.api_base or self._named_provider or self.provider

    @property
    def key_variable(self) -> str | None:
        """The environment variable that holds the API key.

        If the model's name points to another provider, the preset's usual key is never sent there.
        """
        if self.api_key_env or self._named_provider not in (None, self.provider):
            return self.api_key_env or _OWN_KEY.get(self._named_provider or "")
        return _OWN_KEY.get(self.provider)

    @property
    def _named_provider(self) -> str | None:
        served_by_name = self.embedded or self.provider in ("openai_compatible", "ollama")
        return self.name.split("/")[0] if "/" in self.name and not served_by_name else None

    def api_key(self) -> str | None:
        if self.key_variable is None:
            return None
        if key := os.environ.get(self.key_variable, "").strip():
            return key
        named = "that api_key_env names" if is_pasted_key(self.key_variable) else self.key_variable
        raise InputError(f"{self.name} needs an API key: set the environment variable {named}")

    def identity(self) -> dict[str, Any]:
        """Return every setting that can change a reply, for cache keys and fingerprints."""
        settings = self.model_dump(exclude=_NO_PART_OF_A_REPLY) | {"extra_body": self.extra_fields}
        return settings | ({"name": weights_identity(self.name)} if self.embedded else {})
