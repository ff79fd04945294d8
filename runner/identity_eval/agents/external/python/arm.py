"""The Python arm. It calls the user's factory for each conversation and fork, and wraps what that returns."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from identity_eval.agents.contract import (
    Abilities,
    Agent,
    NeverSettled,
    Setup,
    system_prompt,
)
from identity_eval.agents.external.copied import CopiedArm, no_probe
from identity_eval.agents.external.process import AgentError, AgentHung
from identity_eval.agents.external.python.factory import LoadedFactory, load
from identity_eval.agents.external.python.threads import Caller
from identity_eval.agents.external.reported import read_reply
from identity_eval.agents.retrying import unless_dead
from identity_eval.audit.state.reader import Reader
from identity_eval.core.errors import CellError
from identity_eval.core.exchange import Reply
from identity_eval.core.schema import Text
from identity_eval.personas.profile import Profile

Fork = Callable[[], AbstractAsyncContextManager[Agent]]

# The methods of the optional Protocols that are passed on as they are, by whether a lane awaits them.
_AWAITED = ("ingest_log", "plant_memories", "plant_turn", "plant_thought")
_NOT_AWAITED = ("at_stake", "plant_context", "steer_retrieval", "facts")
# To close in, once the cell has failed or was interrupted.
_GRACE_SECONDS = 2


class PythonAgent:
    """Wraps the user's object.

    It has a Protocol's method only if that object has it, so that lanes can tell what is supported.
    """

    def __init__(self, user_agent: Any, caller: Caller, setup: Setup, on_a_copy: Fork | None) -> None:
        self._user_agent, self._caller, self._setup, self._on_a_copy = user_agent, caller, setup, on_a_copy
        self._send = getattr(user_agent, "send", user_agent)
        self._has_spoken = False
        self.state_dir, self.has_settle = setup.state_dir, hasattr(user_agent, "settle")
        self.fork_is_a_start = not hasattr(user_agent, "fork")
        for name in (*_AWAITED, *_NOT_AWAITED):
            if callable(getattr(user_agent, name, None)):
                setattr(self, name, partial(self._pass_on, name))

    async def send(self, text: str) -> Reply:
        self._has_spoken = True
        return await unless_dead(lambda: self._reply("send", self._send, text))

    async def probe(self, text: str) -> Reply:
        if not hasattr(self._user_agent, "probe"):
            raise no_probe("method")
        return await self._reply("probe", self._user_agent.probe, text)

    async def settle(self) -> None:
        if self.has_settle:
            try:
                await self._caller.call("settle", self._user_agent.settle)
            except AgentHung as error:
                raise NeverSettled(error.summary) from None

    def fork(self) -> AbstractAsyncContextManager[Agent]:
        if not self.fork_is_a_start:
            return opened("fork", self._user_agent.fork, self._caller, self._setup, on_a_copy=None)
        assert self._setup.state_dir
        if self._on_a_copy is None or (self._has_spoken and not any(self._setup.state_dir.iterdir())):
            raise CellError(
                "the agent cannot be forked safely: it has saved nothing in context.state_dir, and what it holds "
                "in memory cannot be copied. Save its state there, give it a fork method, or use arm=command."
            )
        return self._on_a_copy()

    def _pass_on(self, name: str, *arguments: Any, **named: Any) -> Any:
        call = self._caller.call if name in _AWAITED else self._caller.call_now
        return call(name, partial(getattr(self._user_agent, name), *arguments, **named))

    async def _reply(self, what: str, method: Callable[[str], Any], text: str) -> Reply:
        answer = await self._caller.call(what, method, text)
        self._setup.advance()
        try:
            return read_reply(answer)
        except ValueError as error:
            raise self._caller.error(f"answered {what} with {error}") from None


@asynccontextmanager
async def opened(
    what: str, make: Callable[[], Any], caller: Caller, setup: Setup, on_a_copy: Fork | None
) -> AsyncIterator[PythonAgent]:
    """Make the user's agent, yield it, and close it afterwards.

    `make` returns a function, an object with `send`, or a context manager that yields one of those.
    """
    user_agent = made = await caller.call(what, make)
    close = getattr(made, "aclose", None) or getattr(made, "close", None)
    for enter, leave in (("__aenter__", "__aexit__"), ("__enter__", "__exit__")):
        if hasattr(made, enter):
            entered = await caller.call(what, getattr(made, enter))
            user_agent, close = (
                made if entered is None else entered,
                partial(getattr(made, leave), None, None, None),
            )
            break
    setup.advance()
    try:
        if inspect.isgenerator(user_agent) or not callable(getattr(user_agent, "send", user_agent)):
            expected = "a function, an object with a send method or a context manager"
            raise caller.error(f"got {type(user_agent).__name__} from {what}, which must return {expected}")
        yield PythonAgent(user_agent, caller, setup, on_a_copy)
    except BaseException:
        if close and not caller.abandoned:
            caller.timeout = _GRACE_SECONDS
            with suppress(AgentError):
                await caller.call("close", close)
        raise
    if close:
        await caller.call("close", close)


@dataclass(frozen=True)
class AgentContext:
    """Holds what a factory is given to make one agent: a state folder, instructions, a profile and a seed."""

    # A folder of its own for all that it keeps. If it holds something, the agent carries on from that.
    state_dir: Path
    # The lane's teaching and task and the persona, ready to use as a system prompt. It may be empty.
    instructions: str
    profile: Profile
    seed: int


class PythonArm(CopiedArm):
    """An agent of your own, which a Python function makes."""

    factory: Text

    @asynccontextmanager
    async def start(self, setup: Setup, own: Path) -> AsyncIterator[Agent]:
        assert setup.state_dir
        instructions = system_prompt(setup)
        context = AgentContext(setup.state_dir.absolute(), instructions, setup.profile, setup.seed)
        make = partial(self._loaded.make, context)
        caller = Caller(self.factory, self.timeout)
        try:
            async with Reader(separate_process=True) as read:
                on_a_copy = partial(self.start_on_a_copy, setup, read)
                async with opened("the factory", make, caller, setup, on_a_copy) as agent:
                    yield agent
        finally:
            caller.close()

    @property
    def abilities(self) -> Abilities:
        return replace(super().abilities, in_process=True, takes_history=True)

    @property
    def is_in_memory(self) -> bool:
        """Whether the factory is an object of the running program, and not imported from a file."""
        return self._loaded.in_memory is not None

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            "Each agent had a state folder of its own, but all ran in one process: module variables, and stores "
            "outside that folder, are not isolated.",
        )

    def identity(self) -> dict[str, Any]:
        loaded = self._loaded
        return super().identity() | {"files": list(loaded.files.values()), "code": loaded.in_memory}

    def file_names(self) -> dict[str, str]:
        return {content: path.name for path, content in self._loaded.files.items()}

    @cached_property
    def _loaded(self) -> LoadedFactory:
        return load(self.factory, self.timeout)
