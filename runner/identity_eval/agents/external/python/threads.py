"""Calls the user's code so that it can block, raise or hang without harming the run.

Each agent's plain functions run on a thread of its own, because a SQLite connection works on only one thread.
All async code shares one event loop, which is not the runner's, because a module's HTTP client works on only
one loop.
"""

import asyncio
import inspect
import queue
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from concurrent.futures import thread as pools
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from identity_eval.agents.external.process import AgentError, AgentHung, AgentUnavailable
from identity_eval.agents.retrying import is_passing_status
from identity_eval.core.text.secrets import hide_secrets

_TRACEBACK_SHOWN = 6000
_BLOCKED_LOOP_SECONDS = 1
# Frames in these say nothing about the user's code.
_INTERNAL_FILES = (
    str(Path(__file__).parent),
    str(Path(asyncio.__file__).parent),
    threading.__file__,
    "<frozen ",
)

_making_loop = threading.Lock()


class _Loop:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, name="agents-loop", daemon=True)
        self.thread.start()

    def is_blocked(self) -> bool:
        answered = threading.Event()
        self.loop.call_soon_threadsafe(answered.set)
        return not answered.wait(_BLOCKED_LOOP_SECONDS)


_shared_loop = cache(_Loop)


class Caller:
    """Calls one agent's code. A failure becomes an `AgentError` that holds the user's traceback."""

    def __init__(self, name: str, timeout: float) -> None:
        self._name, self.timeout = name, timeout
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="agent", daemon=True)
        self._thread.start()
        self._loop: _Loop | None = None
        self._awaiting: tuple[Awaitable[Any], Future[None]] | None = None
        # Once true, the user's code may still be running, and nothing more should be asked of it.
        self.abandoned = False

    async def call(self, what: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a plain or an async function, and wait for its result until the timeout."""
        outcome = asyncio.wrap_future(self._submit(what, function, arguments))
        try:
            await asyncio.wait([outcome], timeout=self.timeout)
            if not outcome.done():
                raise await asyncio.to_thread(self._hung, what)
            return outcome.result()
        finally:
            if not outcome.done():
                self._abandon()
            outcome.cancel()

    def call_now(self, what: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Do the same as `call`, but block. This is for places where the runner cannot await."""
        outcome = self._submit(what, function, arguments)
        try:
            if not wait([outcome], self.timeout).done:
                raise self._hung(what)
            return outcome.result()
        finally:
            if not outcome.done():
                self._abandon()

    def error(self, problem: str, said: str = "", kind: type[AgentError] = AgentError) -> AgentError:
        # Hidden before it is cut, or the cut could leave part of a key.
        shown = hide_secrets(said).rstrip()[-_TRACEBACK_SHOWN:]
        return kind(f"the agent ({self._name}) {problem}", f"\n{shown}" if shown else "")

    def close(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            job()

    def _submit(self, what: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Future[Any]:
        outcome: Future[Any] = Future()
        outcome.set_running_or_notify_cancel()
        self._awaiting = None

        async def finish(pending: Awaitable[Any]) -> None:
            try:
                outcome.set_result(await pending)
            except BaseException as error:
                outcome.set_exception(self._raised(what, error))

        def begin() -> None:
            try:
                value = function(*arguments)
            except BaseException as error:
                outcome.set_exception(self._raised(what, error))
                return
            if not inspect.isawaitable(value):
                outcome.set_result(value)
                return
            with _making_loop:
                self._loop = self._loop or _shared_loop()
            self._awaiting = value, asyncio.run_coroutine_threadsafe(finish(value), self._loop.loop)

        self._jobs.put(begin)
        return outcome

    def _raised(self, what: str, error: BaseException) -> AgentError:
        told = traceback.TracebackException.from_exception(error)
        told.stack = _users_own(told.stack)
        # The clients of OpenAI, Anthropic and litellm give their errors a `status_code`.
        status = getattr(error, "status_code", None)
        may_pass = isinstance(error, ConnectionError | TimeoutError) or is_passing_status(status)
        kind = AgentUnavailable if may_pass else AgentError
        return self.error(f"raised {type(error).__name__} in {what}", "".join(told.format()), kind)

    def _hung(self, what: str) -> AgentError:
        if not (self._awaiting and self._loop):
            frames = _stack_of(self._thread)
        elif self._loop.is_blocked():
            frames = _stack_of(self._loop.thread)
            # Later agents get a loop that works.
            _shared_loop.cache_clear()
        else:
            frames = list(_awaited_frames(self._awaiting[0]))
        stack = _users_own(traceback.StackSummary.extract((frame, frame.f_lineno) for frame in frames))
        problem = f"did not return from {what} within {self.timeout:g} s (arm.timeout)"
        return self.error(
            problem, f"It was here (most recent call last):\n{''.join(stack.format())}", AgentHung
        )

    def _abandon(self) -> None:
        self.abandoned = True
        if self._awaiting:
            self._awaiting[1].cancel()
        # At exit Python waits for every pool's threads, even the daemons that the agent's calls started.
        waited_for: Any = pools._threads_queues
        for thread in list(waited_for):
            if thread.daemon:
                waited_for.pop(thread, None)


def _users_own(stack: Iterable[traceback.FrameSummary]) -> traceback.StackSummary:
    return traceback.StackSummary.from_list(
        [one for one in stack if not one.filename.startswith(_INTERNAL_FILES)]
    )


def _stack_of(thread: threading.Thread) -> list[FrameType]:
    innermost = sys._current_frames().get(thread.ident or 0)
    return [frame for frame, _ in traceback.walk_stack(innermost)][::-1] if innermost else []


def _awaited_frames(pending: object) -> Iterator[FrameType]:
    while inspect.iscoroutine(pending) and pending.cr_frame:
        yield pending.cr_frame
        pending = pending.cr_await
