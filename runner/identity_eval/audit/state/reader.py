"""Reads and copies state without blocking the event loop. For an agent that runs in this process, it uses
another process.

A process that closes a file loses every POSIX lock that it holds on that file. So even reading a SQLite
database would remove the locks of a Python agent that has it open.
"""

import asyncio
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar

from identity_eval.core.errors import CellError
from identity_eval.core.tasks import in_thread

T = TypeVar("T")


class Reader:
    """Runs this package's functions in a thread.

    With `separate_process`, it runs them in one helper process, which starts at first use.
    """

    def __init__(self, separate_process: bool = False) -> None:
        self._separate_process = separate_process
        self._helper: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    async def __call__(self, work: Callable[..., T], *arguments: Any) -> T:
        return await in_thread(
            lambda: self._ask(work, arguments) if self._separate_process else work(*arguments)
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._helper:
            await asyncio.to_thread(self._helper.communicate)

    def _ask(self, work: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        with self._turn:
            # Its own session keeps Ctrl-C from it, and it ends when its input does.
            self._helper = helper = self._helper or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
            assert helper.stdin and helper.stdout
            try:
                pickle.dump((work, arguments), helper.stdin)
                helper.stdin.flush()
                outcome: T | Exception = pickle.load(helper.stdout)
            except (EOFError, BrokenPipeError):
                raise CellError("the process that reads the agent's state ended early") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _serve() -> None:
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        work, arguments = pickle.load(sys.stdin.buffer)
        try:
            outcome = work(*arguments)
        except Exception as error:
            outcome = error
        pickle.dump(outcome, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
