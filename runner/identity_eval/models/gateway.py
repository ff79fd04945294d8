"""The way to every model: it owns concurrency, retries, the cache and cost."""

import asyncio
import json
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar, Self

from identity_eval.core.errors import CellError, QuotingError
from identity_eval.core.reply import Failure
from identity_eval.core.schema import digest
from identity_eval.core.usage import Usage
from identity_eval.models import provider
from identity_eval.models.budget import Budget
from identity_eval.models.cache import Cache
from identity_eval.models.config import ModelConfig
from identity_eval.models.endpoint import Endpoint
from identity_eval.models.faults import Fault
from identity_eval.models.roles import Role
from identity_eval.models.types import Completion, Request

FIRST_BACKOFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 120
# A model that fails this many calls before it answers one is not going to answer.
_HOPELESS_AFTER = 3


@dataclass(frozen=True)
class _Call:
    config: ModelConfig
    model_key: str
    attempt: Callable[[provider.Address], Awaitable[Completion]]
    payload: object
    # Where it is less than the model's own limit.
    max_tokens: int | None = None

    @cached_property
    def key(self) -> str:
        return digest(self.model_key, self.payload)


class Gateway:
    """One command's calls to all its models."""

    _open: ClassVar[set["Gateway"]] = set()

    def __init__(self, cache: Cache, concurrency: int, budget: Budget | None = None) -> None:
        self._cache = cache
        self._concurrency = concurrency
        self._budget = budget
        self._servers = ExitStack()
        self._endpoints: dict[str, asyncio.Task[Endpoint]] = {}
        self._in_flight: dict[str, asyncio.Task[Completion]] = {}
        self._answered: set[str] = set()
        self._failures: Counter[str] = Counter()
        self._stopped: dict[str, CellError] = {}
        self._closing: str | None = None

    async def __aenter__(self) -> Self:
        Gateway._open.add(self)
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._closing = "stopped"
        tasks = [*self._in_flight.values(), *self._endpoints.values()]
        if error_type is not None:
            for task in tasks:
                task.cancel()
        try:
            # Calls that a failed cell left on the wire are paid for, so let them reach the cache.
            await asyncio.gather(*tasks, return_exceptions=True)
            # The provider's connections are shared with other runs in this process.
            if Gateway._open == {self}:
                await provider.close()
        finally:
            Gateway._open.discard(self)
            self._servers.close()

    def model(
        self, config: ModelConfig, role: Role = "model", on_call: Callable[[], object] = int
    ) -> "MeteredModel":
        return MeteredModel(self, config, role, on_call)

    async def call(self, call: _Call) -> Completion:
        """Identical calls in flight are made once."""
        if call.key not in self._in_flight:
            if cached := self._cache.get(call.key):
                self._answered.add(call.model_key)
                return cached
            self._in_flight[call.key] = asyncio.create_task(self._call_with_retries(call))
            self._in_flight[call.key].add_done_callback(partial(self._forget, call.key))
        return await asyncio.shield(self._in_flight[call.key])

    def _forget(self, key: str, task: asyncio.Task[Completion]) -> None:
        del self._in_flight[key]
        # Marks the error as seen, in case every cell that waited for it has stopped.
        _ = task.cancelled() or task.exception()

    async def _call_with_retries(self, call: _Call) -> Completion:
        config = call.config
        if config.endpoint not in self._endpoints:
            opening = Endpoint.open(config, self._concurrency, self._servers)
            self._endpoints[config.endpoint] = asyncio.create_task(opening)
        endpoint = await self._endpoints[config.endpoint]
        for attempt in range(config.retries + 1):
            try:
                return await self._attempt(call, endpoint)
            except Fault as raised:
                fault = raised
                fault.message = provider.hide_key(fault.message, endpoint.address(config).api_key)
            wait = max(
                fault.retry_after or 0, min(FIRST_BACKOFF_SECONDS * 2**attempt, 30) * random.uniform(0.75, 1)
            )
            was_up = fault.kind == "unreachable" and call.model_key in self._answered
            worth_retrying = fault.kind in ("transient", "rate_limit") or was_up
            if not worth_retrying or attempt == config.retries or wait > LONGEST_WAIT_SECONDS:
                break
            if fault.kind == "rate_limit":
                endpoint.pause(wait)
            await asyncio.sleep(wait)
        return self._give_up(call, fault)

    async def _attempt(self, call: _Call, endpoint: Endpoint) -> Completion:
        config = call.config
        price = provider.price_of(config)
        async with endpoint.slots:
            await endpoint.wait_out_pause()
            most = spent = 0.0
            if self._budget:
                # Two bytes a token is more than tokenizers take, even for code or other scripts.
                tokens_in = len(json.dumps(call.payload)) / 2
                most = price.of(tokens_in, call.max_tokens or config.max_tokens) or 0.0
                await self._budget.reserve(most)
            try:
                if call.model_key in self._stopped or self._closing:
                    raise self._stopped.get(call.model_key) or CellError(self._closing)
                started = time.perf_counter()
                completion = await call.attempt(endpoint.address(config))
                cost = price.of(completion.tokens_in, completion.tokens_out)
                spent = most if cost is None else cost
                latency = round(time.perf_counter() - started, 4)
                completion = completion.model_copy(update={"cost_usd": cost, "latency_s": latency})
                self._keep(call, completion)
                return completion
            finally:
                if self._budget:
                    self._budget.settle(most, spent)

    def _keep(self, call: _Call, completion: Completion) -> None:
        self._answered.add(call.model_key)
        try:
            self._cache.put(call.key, completion)
        except OSError as error:
            # Any further call would be paid for and lost as well.
            self._closing = (
                f"cannot write to the cache: {error.strerror}. Make room and run the same command."
            )
            raise CellError(self._closing) from None

    def _give_up(self, call: _Call, fault: Fault) -> Completion:
        """Fails this one turn, or stops all use of the model where every turn would fail alike."""
        unbilled = partial(Completion, tokens_in=0, tokens_out=0, cost_usd=0)
        if fault.kind == "context_overflow":
            advice = "the prompt does not fit; raise {role}.context_window or the server's own limit"
            return unbilled(failure=Failure(reason="context_overflow", detail=f"{advice} ({fault.message})"))
        if fault.kind == "filtered":
            return unbilled(failure=Failure(reason="filtered", detail=fault.message))
        self._failures[call.model_key] += 1
        hopeless = call.model_key not in self._answered and self._failures[call.model_key] >= _HOPELESS_AFTER
        too_long = (fault.retry_after or 0) > LONGEST_WAIT_SECONDS
        if fault.kind in ("fatal", "unreachable") or hopeless or too_long:
            where = f" at {call.config.api_base}" if call.config.api_base else ""
            wait = f"asked to wait {fault.retry_after:.0f} s: " if too_long else ""
            summary = f"Stopped calling {call.config.label}{where}"
            raise self._stopped.setdefault(
                call.model_key, QuotingError(summary, f" Cause: {wait}{fault.message}")
            )
        return Completion(failure=Failure(reason="error", detail=fault.message))


@dataclass(frozen=True)
class MeteredModel:
    """A model as one cell or scorer sees it, with the usage of its own calls."""

    gateway: Gateway
    config: ModelConfig
    role: Role
    on_call: Callable[[], object]
    usage: Usage = field(default_factory=Usage)
    # A call that is asked for twice is made, and paid for, once.
    _counted: set[str] = field(default_factory=set)

    @cached_property
    def _key(self) -> str:
        return digest(self.config.identity())

    async def complete(self, request: Request) -> Completion:
        attempt = partial(provider.complete, self.config, request=request)
        max_tokens = 1 if request.first_tokens else None
        return await self._count(_Call(self.config, self._key, attempt, request.identity(), max_tokens))

    async def embed(self, config: ModelConfig, texts: list[str]) -> Completion:
        attempt = partial(provider.embed, config, texts=texts)
        return await self._count(_Call(config, digest(config.identity()), attempt, {"embed": texts}))

    async def _count(self, call: _Call) -> Completion:
        completion = await self.gateway.call(call)
        if call.config.price.known:
            # The price is not part of the cache key, so a cached call may have been priced otherwise.
            cost = call.config.price.of(completion.tokens_in, completion.tokens_out)
            completion = completion.model_copy(update={"cost_usd": cost})
        if failure := completion.failure:
            # Subject and judge share cached calls, so the setting to raise is named only here.
            failure = Failure(reason=failure.reason, detail=failure.detail.replace("{role}", self.role))
            completion = completion.model_copy(update={"failure": failure})
        if call.key not in self._counted:
            self.usage.add(completion.usage)
        if not (failure and failure.reason == "error"):
            self._counted.add(call.key)
        self.on_call()
        return completion
