"""Makes SIGTERM and SIGHUP end a run as Ctrl-C does, so that its agents and temporary folders are cleaned up."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_ENDINGS = [ending for ending in signal.Signals if ending.name in ("SIGTERM", "SIGHUP")]

# The last is the innermost, and the one that a signal calls.
_stops: list[Callable[[], object]] = []
_signalled = threading.Event()


def _interrupt() -> None:
    raise KeyboardInterrupt


@contextmanager
def on_termination(stop: Callable[[], object] = _interrupt) -> Iterator[None]:
    """Call `stop` if SIGTERM or SIGHUP arrives during the block.

    A signal that is already handled or ignored is left alone.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _stops.append(stop)
    _swap(signal.SIG_DFL, _handle)
    try:
        yield
    finally:
        if len(_stops) == 1:
            _swap(_handle, signal.SIG_DFL)
            _signalled.clear()
        _stops.remove(stop)


async def until_terminated(work: Awaitable[T]) -> T:
    """Await the work, and cancel it if a signal arrives.

    The work cleans up before `KeyboardInterrupt` is raised.
    """
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task
    with on_termination(lambda: loop.call_soon_threadsafe(task.cancel)):
        try:
            return await work
        except asyncio.CancelledError:
            if _signalled.is_set() and threading.current_thread() is threading.main_thread():
                raise KeyboardInterrupt from None
            raise


def _handle(number: int, frame: object) -> None:
    # A closing terminal sends two, and the second must not cut the tidying short.
    if not _signalled.is_set():
        _signalled.set()
        _stops[-1]()


def _swap(old: object, new: Callable[[int, object], None] | signal.Handlers) -> None:
    for ending in _ENDINGS:
        if signal.getsignal(ending) is old:
            signal.signal(ending, new)
