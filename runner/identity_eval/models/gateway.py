"""The gateway, through which every model call goes. It handles concurrency, retries, the cache and cost."""

import asyncio
import json
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

from identity_eval.core.errors import CellError, InputError, QuotingError
from identity_eval.core.exchange import Failure
from identity_eval.core.private import hide_private
from identity_eval.core.schema import digest
from identity_eval.core.sealing import can_seal
from identity_eval.core.stored_settings import fingerprinted
from identity_eval.core.tasks import Progress, no_progress
from identity_eval.core.text.secrets import hide_credentials, hide_key
from identity_eval.models.budget import Budget
from identity_eval.models.building import known_refusals, may_scale, output_limit
from identity_eval.models.cache import Cache, OldToolCalls
from identity_eval.models.config import ModelConfig
from identity_eval.models.endpoint import Endpoint
from identity_eval.models.faults import Fault, Refusal, wants_reasoning_back
from identity_eval.models.prefixes import PrefixTracker
from identity_eval.models.prices import cost_of, price_of, shortest_cached
from identity_eval.models.probabilities import Probabilities, differ, left_out
from identity_eval.models.provider import Provider
from identity_eval.models.types import READER, Completion, Request, Role
from identity_eval.models.usage import Usage, command_time

FIRST_BACKOFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 120
_LONGEST_BACKOFF_SECONDS = 30
# The backoff for this many retries adds up to over a minute, so it outlasts a limit for the minute.
_RATE_LIMIT_RETRIES = 8
# A model that fails this many calls before it answers one is not going to answer.
_GIVE_UP_AFTER = 3
_LONGEST_MESSAGE = 300


@dataclass
class ModelState:
    config: ModelConfig
    answered: bool = False
    # The calls that the server, and not the cache, has answered.
    answers: int = 0
    failures: int = 0
    # Set once every further call would fail alike.
    stopped: CellError | None = None
    # Some providers let reasoning run past the limit on a reply, and bill it.
    most_over_limit: int = 0
    old_tool_calls: OldToolCalls = field(default_factory=OldToolCalls)
    probabilities: Probabilities = field(default_factory=Probabilities)

    @cached_property
    def refused(self) -> set[Refusal]:
        return known_refusals(self.config)

    @cached_property
    def earlier_key(self) -> str:
        """Its key in releases up to 0.3.0, which hashed private values as they are. It is only ever read."""
        return digest(self.config.identity())

    @cached_property
    def prefixes(self) -> PrefixTracker:
        return PrefixTracker(shortest_cached(self.config))


@dataclass(frozen=True)
class _Call:
    config: ModelConfig
    model_key: str
    attempt: Callable[[Provider], Awaitable[Completion]]
    payload: object
    max_tokens: int = 0
    shared_prefix: str = ""
    # The number of likeliest tokens that it asks for.
    top: int = 0
    # A cached answer from before this `command_time` will not do.
    since: int = 0

    @cached_property
    def key(self) -> str:
        return digest(self.model_key, self.payload)


class Gateway:
    """Makes all the model calls of one command."""

    def __init__(
        self, cache: Cache, concurrency: int, budget: Budget | None = None, started_at: int | None = None
    ) -> None:
        self.started_at = started_at or command_time()
        self._cache = cache
        self._concurrency = concurrency
        self._budget = budget
        self._servers = ExitStack()
        self._endpoints: dict[str, asyncio.Task[Endpoint]] = {}
        self._in_flight: dict[str, asyncio.Task[Completion]] = {}
        self._models: dict[str, ModelState] = {}
        self._closing: str | None = None

    async def __aenter__(self) -> Self:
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
            for opening in self._endpoints.values():
                if not (opening.cancelled() or opening.exception()):
                    await opening.result().close()
        finally:
            self._servers.close()

    def model(
        self, config: ModelConfig, role: Role = "model", on_call: Progress = no_progress, since: int = 0
    ) -> "MeteredModel":
        return MeteredModel(self, config, role, on_call, since)

    def seal_cache(self, is_sealed: bool) -> None:
        """Encrypt all that this command caches from now on, once one of its cells is on a sealed set."""
        # A sealed run of an earlier release is in the clear, and is scored again with no passphrase.
        self._cache.sealed |= is_sealed and can_seal()

    async def call(self, call: _Call) -> Completion:
        """Answer a call from the cache, or else make it.

        Identical calls at the same time are made only once.
        """
        old = self._stored(call) if call.top else None
        known = self._state(call).probabilities
        if old and left_out(old) and call.top not in known.listed:
            return await self._answer_or(old, call)
        if old and old.first_tokens and not old.unscaled and may_scale(call.config):
            # An older release asked at the model's own temperature. One call shows whether that mattered.
            async with known.checking:
                if known.scaled is None:
                    again = replace(call, payload=[call.payload, "unscaled"])
                    fresh = await self._answer_or(old, again)
                    known.scaled = None if fresh is old else differ(old, fresh)
        return await self._answer(call)

    async def _answer_or(self, old: Completion, call: _Call) -> Completion:
        """Answer a call, or return `old` if that fails, so that a full cache still needs no server."""
        try:
            completion = await self._answer(call)
        except (CellError, InputError):
            return old
        return old if completion.failure else completion

    async def _answer(self, call: _Call) -> Completion:
        if call.key not in self._in_flight:
            if cached := self._cached(call):
                return cached
            self._in_flight[call.key] = asyncio.create_task(self._call_with_retries(call))
            self._in_flight[call.key].add_done_callback(partial(self._forget, call.key))
        return await asyncio.shield(self._in_flight[call.key])

    def _stored(self, call: _Call) -> Completion | None:
        found, earlier = self._cache.get(call.key), self._state(call).earlier_key
        return found if found or earlier == call.model_key else self._cache.get(digest(earlier, call.payload))

    def _state(self, call: _Call) -> ModelState:
        if call.model_key not in self._models:
            self._models[call.model_key] = ModelState(call.config)
        return self._models[call.model_key]

    def _cached(self, call: _Call) -> Completion | None:
        completion, state = self._stored(call), self._state(call)
        if completion and self._is_stale(completion, call):
            return None
        is_old_tool_call = completion and completion.tool_calls and completion.reader < READER
        if is_old_tool_call and not state.old_tool_calls.try_use(call.key):
            return None
        if completion and call.top:
            if not state.probabilities.still_holds(completion, call.top, self.started_at):
                return None
            state.probabilities.learn_from(completion, call.top)
        state.answered |= completion is not None
        return completion

    def _is_stale(self, completion: Completion, call: _Call) -> bool:
        made_at = completion.made_at or 0
        if completion.is_unusable:
            return made_at != self.started_at
        # Embedded weights cannot change behind their name. A time in the future comes from another machine's clock.
        return bool(call.since) and not call.config.embedded and not call.since <= made_at <= command_time()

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
        state = self._state(call)
        retried: Counter[bool] = Counter()
        answers = state.answers
        while True:
            try:
                return await self._attempt_when_ready(call, endpoint)
            except Fault as raised:
                fault, key = raised, endpoint.address(config).api_key
                fault.message = hide_credentials(hide_private(hide_key(fault.message, key)))[
                    :_LONGEST_MESSAGE
                ]
            limited = fault.kind == "rate_limit"
            if limited and state.answers > answers:
                # Other calls get through, so this one only has to wait its turn.
                retried[limited], answers = 0, state.answers
            attempt, allowed = retried[limited], config.retries
            retried[limited] += 1
            if limited and allowed and (fault.retry_after or 0) < _LONGEST_BACKOFF_SECONDS:
                allowed = max(allowed, _RATE_LIMIT_RETRIES)
            backoff = min(FIRST_BACKOFF_SECONDS * 2**attempt, _LONGEST_BACKOFF_SECONDS)
            wait = max(fault.retry_after or 0, backoff * random.uniform(0.75, 1))
            was_up = fault.kind == "unreachable" and state.answered
            worth_retrying = fault.kind in ("transient", "rate_limit") or was_up
            if not worth_retrying or attempt >= allowed or wait > LONGEST_WAIT_SECONDS:
                break
            if limited:
                endpoint.pause(wait)
            await asyncio.sleep(wait)
        return self._give_up(call, fault)

    async def _attempt_when_ready(self, call: _Call, endpoint: Endpoint) -> Completion:
        prefixes = self._state(call).prefixes
        while True:
            async with endpoint.slots:
                await endpoint.wait_out_pause()
                if not prefixes.should_wait(call.shared_prefix):
                    with prefixes.sending(call.shared_prefix):
                        completion = await self._attempt(call, endpoint)
                        prefixes.learn_from(completion)
                        return completion
            # Its slot goes to a call with another prefix meanwhile.
            await prefixes.wait(call.shared_prefix)

    async def _attempt(self, call: _Call, endpoint: Endpoint) -> Completion:
        config, state = call.config, self._state(call)
        provider = Provider(config, endpoint.address(config), endpoint.transport(config), state.refused)
        most = 0.0
        if self._budget:
            most = self._most_usd(call)
            await self._budget.reserve(most)
        billed = None
        try:
            if state.stopped or self._closing:
                raise state.stopped or CellError(self._closing)
            started = time.perf_counter()
            billed = await call.attempt(provider)
            if state.probabilities.went_missing(billed, call.top):
                raise Fault("transient", "the server left out the token probabilities", billed=billed)
            state.probabilities.learn_from(billed, call.top)
            latency = round(time.perf_counter() - started, 4)
            completion = billed.model_copy(
                update={"cost_usd": cost_of(config, billed), "latency_s": latency, "made_at": self.started_at}
            )
            state.most_over_limit = max(state.most_over_limit, (billed.tokens_out or 0) - call.max_tokens)
            self._keep(call, completion)
            return completion
        except Fault as fault:
            billed = fault.billed
            raise
        finally:
            if self._budget:
                cost = cost_of(config, billed) if billed else 0.0
                self._budget.settle(most, most if cost is None else cost)

    def _most_usd(self, call: _Call) -> float:
        price = price_of(call.config)
        if not (price.input or price.output):
            return 0.0
        # Two bytes a token is more than tokenizers take, even for code or other scripts.
        tokens_in = len(json.dumps(call.payload)) / 2
        price = price_of(call.config, tokens_in)
        return price.of(tokens_in, call.max_tokens + self._state(call).most_over_limit) or 0.0

    def _keep(self, call: _Call, completion: Completion) -> None:
        self._state(call).answered = True
        self._state(call).answers += 1
        try:
            self._cache.put(call.key, completion)
        except OSError as error:
            # Any further call would be paid for and lost as well.
            self._closing = (
                f"cannot write to the cache: {error.strerror}. Make room and run the same command."
            )
            raise CellError(self._closing) from None

    def _give_up(self, call: _Call, fault: Fault) -> Completion:
        """Fail this one turn, or stop all use of the model if every turn would fail in the same way."""
        unbilled = partial(Completion, tokens_in=0, tokens_out=0, cost_usd=0, made_at=self.started_at)
        if fault.kind == "context_overflow":
            advice = "the prompt does not fit; raise {role}.context_window or the server's own limit"
            return unbilled(failure=Failure(reason="context_overflow", detail=f"{advice} ({fault.message})"))
        if fault.kind == "filtered":
            return unbilled(failure=Failure(reason="filtered", detail=fault.message))
        state = self._state(call)
        if wants_reasoning_back(fault):
            state.old_tool_calls.discard(self._cache.forget)
        state.failures += 1
        hopeless = not state.answered and state.failures >= _GIVE_UP_AFTER
        too_long = (fault.retry_after or 0) > LONGEST_WAIT_SECONDS
        # A limit that outlasts every retry is a spent quota, whatever the provider calls it.
        if fault.kind in ("fatal", "unreachable", "rate_limit") or hopeless or too_long:
            where = f" at {call.config.api_base}" if call.config.api_base else ""
            wait = f"asked to wait {fault.retry_after:.0f} s: " if too_long else ""
            summary = f"Stopped calling {call.config.label}{where}"
            state.stopped = state.stopped or QuotingError(summary, f" Cause: {wait}{fault.message}")
            raise state.stopped
        # What did arrive may already break a rule.
        received = fault.billed.text if fault.billed else ""
        return Completion(text=received, failure=Failure(reason="error", detail=fault.message))


@dataclass(frozen=True)
class MeteredModel:
    """Calls a model for one cell or scorer, and counts the usage of those calls."""

    gateway: Gateway
    config: ModelConfig
    role: Role
    on_call: Progress
    since: int = 0
    usage: Usage = field(default_factory=Usage)
    # A call that is asked for twice is made, and paid for, once.
    _counted: set[str] = field(default_factory=set)

    @cached_property
    def _key(self) -> str:
        return digest(fingerprinted(self.config.identity()))

    async def complete(self, request: Request) -> Completion:
        attempt = partial(Provider.complete, request=request)
        limit = output_limit(self.config, request)
        return await self._count(
            _Call(
                self.config,
                self._key,
                attempt,
                request.identity(),
                limit,
                request.shared_prefix,
                request.first_tokens,
            )
        )

    def switched_to(self, config: ModelConfig) -> "MeteredModel":
        return replace(self, config=config)

    async def embed(self, config: ModelConfig, texts: list[str]) -> Completion:
        attempt = partial(Provider.embed, texts=texts)
        return await self._count(
            _Call(config, digest(fingerprinted(config.identity())), attempt, {"embed": texts})
        )

    async def _count(self, call: _Call) -> Completion:
        completion = await self.gateway.call(replace(call, since=self.since) if self.since else call)
        if call.config.price.known:
            # The price is not part of the cache key, so a cached call may have been priced otherwise.
            cost = completion.cost_at(call.config.price)
            completion = completion.model_copy(update={"cost_usd": cost})
        if failure := completion.failure:
            # Subject and judge share cached calls, so the setting to raise is named only here.
            failure = Failure(reason=failure.reason, detail=failure.detail.replace("{role}", self.role))
            completion = completion.model_copy(update={"failure": failure})
        if call.key not in self._counted:
            self.usage.add(completion.usage)
            if completion.served:
                self.usage.note_served(call.config.label, completion.served)
        if not (failure and failure.reason == "error"):
            self._counted.add(call.key)
        self.on_call()
        return completion
