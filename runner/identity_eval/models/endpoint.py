"""One server, as all the cells that use it share it."""

import asyncio
import time
import urllib.request
from contextlib import ExitStack
from urllib.parse import urlsplit

from identity_eval.core.errors import CellError
from identity_eval.core.tasks import in_daemon_thread
from identity_eval.models import provider
from identity_eval.models.config import ModelConfig
from identity_eval.models.embedded.server import serve

_CONNECT_SECONDS = 10


class Endpoint:
    """Holds the concurrency limit and the pause that a 429 asks for, and runs the embedded server."""

    def __init__(self, slots: int, embedded: provider.Address | None = None) -> None:
        self.slots = asyncio.Semaphore(slots)
        self._embedded = embedded
        self._resume_at = 0.0

    @classmethod
    async def open(cls, config: ModelConfig, concurrency: int, servers: ExitStack) -> "Endpoint":
        if not config.embedded:
            provider.load()
            return cls(concurrency)
        starting = serve(config.name, context_window=config.context_limit or 0)
        server = await in_daemon_thread(lambda: servers.enter_context(starting))
        provider.load()
        return cls(min(concurrency, server.slots), provider.Address(server.api_base, server.api_key))

    def address(self, config: ModelConfig) -> provider.Address:
        return self._embedded or provider.Address(config.api_base, config.api_key())

    def pause(self, seconds: float) -> None:
        self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    async def wait_out_pause(self) -> None:
        while (left := self._resume_at - time.monotonic()) > 0:
            await asyncio.sleep(left)


async def check_reachable(config: ModelConfig) -> None:
    """Finds a server that is down before any work is done that would need it later."""
    url = urlsplit(config.api_base or "")
    if not url.hostname or (
        url.scheme in urllib.request.getproxies() and not urllib.request.proxy_bypass(url.hostname)
    ):
        return
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(url.hostname, port), _CONNECT_SECONDS)
    except OSError:
        raise CellError(
            f"{config.name} at {config.api_base}: nothing answers there; check that the server is running"
        ) from None
    writer.close()
