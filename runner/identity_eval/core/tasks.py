"""Runs awaitables concurrently and blocking work in threads, and reports their progress."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from operator import length_hint
from typing import Any, TypeVar

from identity_eval.core.signals import until_terminated

# Called once for each step that is finished, such as a model call.
Progress = Callable[[], object]

A = TypeVar("A")
T = TypeVar("T")


def no_progress() -> None:
    """Do nothing. This is the default where no progress bar is shown."""


async def together(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Run awaitables concurrently and return their results in order.

    Unlike `asyncio.gather`, the first error cancels the others. It is raised unchanged once they have ended.
    """
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    except Exception:
        for task in tasks:
            task.cancel()
        raise
    finally:
        await asyncio.gather(*tasks, return_exceptions=True)


async def in_thread(work: Callable[[], T]) -> T:
    """Run blocking work in a thread.

    Unlike with `asyncio.to_thread`, Ctrl-C waits for the work here, so that it never writes to a removed
    folder.
    """
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


async def in_daemon_thread(work: Callable[[], T]) -> T:
    """Run blocking work, such as a long download, in a thread that Ctrl-C does not wait for."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def to_completion(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine and return its result.

    Unlike `asyncio.run`, it also works where a loop is already running, as in a notebook.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_another_thread(work)
    return asyncio.run(until_terminated(work))


def _in_another_thread(work: Coroutine[Any, Any, T]) -> T:
    started: Future[asyncio.Task[T]] = Future()

    async def run() -> T:
        started.set_result(task := asyncio.create_task(work))
        return await task

    with ThreadPoolExecutor(1) as thread:
        finished = thread.submit(asyncio.run, run())
        try:
            return finished.result()
        except KeyboardInterrupt:
            task = started.result()
            task.get_loop().call_soon_threadsafe(task.cancel)
            raise


async def each(things: Iterable[A], work: Callable[[A], Awaitable[T]], at_once: int = 256) -> list[T]:
    """Run `work` on each thing concurrently, and return the results in order.

    At most `at_once` run at a time, so a long list needs no more memory.
    """
    pending = enumerate(things)
    results: dict[int, T] = {}

    async def worker() -> None:
        for index, thing in pending:
            results[index] = await work(thing)
            # Answers from the cache never wait, and would keep other cells and Ctrl-C out.
            await asyncio.sleep(0)

    await together(worker() for _ in range(min(at_once, length_hint(things, at_once)) or 1))
    return [results[index] for index in range(len(results))]
