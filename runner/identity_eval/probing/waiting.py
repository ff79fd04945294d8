"""Waits for an agent's background work."""

import asyncio
import sys
from collections.abc import Awaitable, Callable

from tqdm import tqdm

from identity_eval.agents.contract import Agent, NeverSettled, Settles

_SECONDS_BETWEEN_LOOKS = 2


async def settle(agent: Agent, seconds: float) -> bool:
    """Have the agent finish its background work. Return False if it has no way to."""
    if not isinstance(agent, Settles):
        return False
    try:
        await asyncio.wait_for(agent.settle(), seconds)
    except TimeoutError:
        raise NeverSettled(f"it was still busy after {seconds:g} s") from None
    # The wrapper of a user's agent has the method even where that agent does not.
    return bool(getattr(agent, "has_settle", True))


async def watch(seconds: float, finds_a_trace: Callable[[], Awaitable[bool]]) -> None:
    """Look for a trace again and again, until there is one or the time is over. Show a progress bar."""
    loop = asyncio.get_running_loop()
    started = loop.time()
    with tqdm(
        desc="Watching for late writes",
        total=round(seconds),
        bar_format="{l_bar}{bar}| {n}/{total} s",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        leave=False,
    ) as bar:
        while loop.time() - started < seconds and not await finds_a_trace():
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            bar.update(round(min(loop.time() - started, seconds)) - bar.n)
