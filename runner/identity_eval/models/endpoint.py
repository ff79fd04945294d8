"""Holds the state of one server, which all the cells that use it share."""

import asyncio
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

from identity_eval.core.errors import CellError
from identity_eval.core.tasks import in_daemon_thread
from identity_eval.models.checks import check_secrets_are_known
from identity_eval.models.config import ModelConfig
from identity_eval.models.embedded.server import serve
from identity_eval.models.faults import unreachable
from identity_eval.models.hosted import LitellmTransport
from identity_eval.models.network import proxy_for
from identity_eval.models.provider import Transport
from identity_eval.models.types import Address

_CONNECT_SECONDS = 10


class Endpoint:
    """Holds a server's connections, its concurrency limit, and the pause that a 429 response asks for."""

    def __init__(self, slots: int, embedded: Address | None = None) -> None:
        self.slots = asyncio.Semaphore(slots)
        self._embedded = embedded
        self._resume_at = 0.0
        # By whether it is the direct one.
        self._transports: dict[bool, Transport] = {}

    @classmethod
    async def open(cls, config: ModelConfig, concurrency: int, servers: ExitStack) -> "Endpoint":
        """Open the endpoint for a model. For an embedded model, this starts its server."""
        if not config.embedded:
            return cls(concurrency)
        starting = serve(config.name, context_window=config.context_limit or 0)
        server = await in_daemon_thread(lambda: servers.enter_context(starting))
        return cls(min(concurrency, server.slots), Address(server.api_base, server.api_key))

    def address(self, config: ModelConfig) -> Address:
        check_secrets_are_known(config.model_dump(include={"api_base", "extra_body"}))
        return self._embedded or Address(config.api_base, config.api_key())

    def transport(self, config: ModelConfig) -> Transport:
        direct = config.embedded or config.provider == "openai_compatible"
        if direct not in self._transports:
            # Imported late, since a command that makes no call needs no HTTP client.
            from identity_eval.models.direct import DirectTransport

            self._transports[direct] = DirectTransport() if direct else LitellmTransport()
        return self._transports[direct]

    def pause(self, seconds: float) -> None:
        self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    async def wait_out_pause(self) -> None:
        while (left := self._resume_at - time.monotonic()) > 0:
            await asyncio.sleep(left)

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()


async def check_reachable(config: ModelConfig) -> None:
    """Raise `CellError` if the server is down, so that this is known before any work is done."""
    if not config.api_base or proxy_for(config.api_base):
        return
    url = urlsplit(config.api_base)
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(url.hostname, port), _CONNECT_SECONDS)
    except OSError:
        raise CellError(f"{config.name} at {config.api_base}: {unreachable().message}") from None
    writer.close()
