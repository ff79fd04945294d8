"""Letting time pass without waiting, so that no test races a timer."""

import asyncio


def skip_ahead(seconds):
    """Moves the running loop's clock forward, for the rest of that loop's life."""
    loop = asyncio.get_running_loop()
    before = loop.time
    loop.time = lambda: before() + seconds


async def pause(seconds):
    """Returns once every timer that fell due in this time has fired."""
    skip_ahead(seconds)
    await asyncio.sleep(0.001)
