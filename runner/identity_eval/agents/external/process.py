"""Runs a child process that answers each line of JSON with one line of JSON."""

import asyncio
import json
import os
import shlex
import signal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

from identity_eval.agents.retrying import PassingFault
from identity_eval.core.errors import QuotingError
from identity_eval.core.text.secrets import hide_secrets

MAX_LINE_BYTES = 16 * 2**20

_STDERR_KEPT_BYTES = 2**16
_STDERR_SHOWN = 2000
_GRACE_SECONDS = 0.5
_STRAY_ADVICE = "Write one JSON object for each request to stdout, and logs to stderr"


class AgentError(QuotingError):
    """Raised when the user's agent fails or does not follow the protocol."""


class AgentUnavailable(AgentError, PassingFault):
    """Raised when the user's agent, or a service that it calls, is busy or cannot be reached."""


class AgentHung(AgentError):
    """Raised when the user's agent does not answer before the timeout."""


class _Pipes(asyncio.SubprocessProtocol):
    """Collects output as it arrives, so that the child never blocks on a full pipe."""

    def __init__(self) -> None:
        self.out, self.err = bytearray(), bytearray()
        self.open = {1, 2}
        self.exited = False
        self.news = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.err = (self.err + data)[-_STDERR_KEPT_BYTES:]
        elif len(self.out) <= MAX_LINE_BYTES:
            self.out += data if self.out else data.lstrip()
        self.news.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.open.discard(fd)
        self.news.set()

    def process_exited(self) -> None:
        self.exited = True
        self.news.set()

    async def until(self, done: Callable[[], object], seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not done():
                    self.news.clear()
                    await self.news.wait()
        return bool(done())


class Process:
    """A running agent program, which takes one request at a time."""

    def __init__(self, name: str, child: asyncio.SubprocessTransport, pipes: _Pipes, timeout: float) -> None:
        self._name, self._child, self._pipes, self._timeout = name, child, pipes, timeout
        self._input = cast(asyncio.WriteTransport, child.get_pipe_transport(0))
        self._turn = asyncio.Lock()

    async def ask(self, op: str, text: str) -> dict[str, Any]:
        pipes = self._pipes
        async with self._turn:
            await self._refuse_stray_output()
            if not self._input.is_closing():
                self._input.write(json.dumps({"op": op, "text": text}).encode() + b"\n")

            def ended() -> bool:
                return pipes.exited or 1 not in pipes.open

            if not await pipes.until(
                lambda: b"\n" in pipes.out or len(pipes.out) > MAX_LINE_BYTES or ended(), self._timeout
            ):
                advice = "Flush stdout after each line, or raise arm.timeout"
                problem = f"gave no answer to {op} within {self._timeout:g} s. {advice}"
                raise await self.error(problem, bytes(pipes.out), AgentHung)
            if len(pipes.out) > MAX_LINE_BYTES:
                raise await self.error(f"wrote a line longer than the limit of {MAX_LINE_BYTES // 2**20} MB")
            if b"\n" not in pipes.out:
                await pipes.until(lambda: pipes.exited and not pipes.open, _GRACE_SECONDS)
            if not pipes.out:
                raise await self.error(f"{self._ending()} before it answered {op}")
            line, _, rest = pipes.out.partition(b"\n")
            pipes.out = rest.lstrip()
            with suppress(ValueError, RecursionError):
                if isinstance(answer := json.loads(line), dict):
                    return answer
            raise await self.error(f"wrote something other than a JSON object. {_STRAY_ADVICE}", bytes(line))

    async def finish(self) -> None:
        """Close the program's input, and wait for it to save and exit.

        A failure here is an error, because its state may be half written.
        """
        self._input.close()
        if not await self._pipes.until(lambda: self._pipes.exited, self._timeout):
            raise await self.error(f"did not exit within {self._timeout:g} s of its input closing")
        # A writer that it started may still be at work.
        await self._pipes.until(lambda: not self._pipes.open, _GRACE_SECONDS)
        if self._child.get_returncode():
            raise await self.error(self._ending())
        await self._refuse_stray_output()

    async def kill(self) -> None:
        """Kill the program and every process that it started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.get_pid(), signal.SIGKILL)
        await self._pipes.until(lambda: self._pipes.exited and not self._pipes.open, _GRACE_SECONDS)

    async def error(
        self, problem: str, output: bytes = b"", kind: type[AgentError] = AgentError
    ) -> AgentError:
        await self.kill()
        # Hidden before it is cut, or the cut could leave part of a key.
        wrote, stderr = (
            hide_secrets(raw.decode(errors="replace")).strip() for raw in (output, self._pipes.err)
        )
        said = f"\nIt wrote: {wrote[:200]}" if wrote else ""
        said += f"\nIts stderr:\n{stderr[-_STDERR_SHOWN:]}" if stderr else " Its stderr is empty."
        return kind(f"the agent ({self._name}) {problem}", said)

    async def _refuse_stray_output(self) -> None:
        if self._pipes.out:
            raise await self.error(
                f"wrote more than it was asked for. {_STRAY_ADVICE}", bytes(self._pipes.out)
            )

    def _ending(self) -> str:
        code = self._child.get_returncode()
        if code is None:
            return "closed its stdout"
        return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"


@asynccontextmanager
async def running(argv: Sequence[str], env: Mapping[str, str], timeout: float) -> AsyncIterator[Process]:
    name = hide_secrets(shlex.join(argv))[:200]
    try:
        child, pipes = await asyncio.get_running_loop().subprocess_exec(
            _Pipes, *argv, env=env, start_new_session=True
        )
    except OSError as error:
        raise AgentError(f"the agent ({name}) could not be started: {error.strerror}") from None
    process = Process(name, child, pipes, timeout)
    try:
        yield process
        await process.finish()
    finally:
        try:
            await process.kill()
        finally:
            child.close()
