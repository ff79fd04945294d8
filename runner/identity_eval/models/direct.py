"""Calls OpenAI-style servers over plain HTTP, which takes much less CPU than litellm."""

import json
import ssl
from functools import cached_property, lru_cache
from http import HTTPStatus

import aiohttp
from yarl import URL

from identity_eval.models.config import ModelConfig
from identity_eval.models.faults import Fault, classify_error, unreachable
from identity_eval.models.network import IDLE_SECONDS, proxy_for, redirected, tls_context
from identity_eval.models.plain_json import Json, parsed
from identity_eval.models.types import Address

MAX_RESPONSE_BYTES = 32 * 2**20

# Some hosts keep a slow call alive by redirecting it again and again.
_MOST_REDIRECTS = 20


class DirectTransport:
    """Holds the connections to one server, and sends requests over them."""

    def __init__(self) -> None:
        self._proxies: dict[URL, str | None] = {}
        self._session = aiohttp.ClientSession(
            # The gateway limits the calls in flight.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Content-Type": "application/json", "User-Agent": "identity-eval"},
        )

    async def chat(self, config: ModelConfig, address: Address, body: Json) -> object:
        return await self._post(config, address, "/chat/completions", config.extra_body | body)

    async def embed(self, config: ModelConfig, address: Address, texts: list[str]) -> object:
        return await self._post(config, address, "/embeddings", {"model": config.route.name, "input": texts})

    async def close(self) -> None:
        await self._session.close()

    async def _post(self, config: ModelConfig, address: Address, path: str, body: Json) -> object:
        url = _url_of(str(address.api_base), path)
        data: bytes | None = json.dumps(body).encode()
        for _ in range(_MOST_REDIRECTS + 1):
            response, text = await self._exchange(config, address, url, data)
            if response.status // 100 == 2:
                return parsed(text)
            if response.status // 100 != 3 or "Location" not in response.headers:
                raise classify_error(response.status, parsed(text), response.headers)
            url = redirected(url, response.headers["Location"])
            if response.status == HTTPStatus.SEE_OTHER:
                # The call was taken, and its answer is to be fetched. Posting again would repeat it.
                data = None
        raise Fault("fatal", f"the server redirected more than {_MOST_REDIRECTS} times")

    async def _exchange(
        self, config: ModelConfig, address: Address, url: URL, data: bytes | None
    ) -> tuple[aiohttp.ClientResponse, str]:
        if url not in self._proxies:
            self._proxies[url] = None if config.embedded else proxy_for(str(url))
        try:
            async with self._session.request(
                "GET" if data is None else "POST",
                url,
                data=data,
                headers={"Authorization": f"Bearer {address.api_key}"} if address.api_key else None,
                proxy=self._proxies[url],
                ssl=self._tls if url.scheme == "https" else True,
                timeout=aiohttp.ClientTimeout(total=config.timeout),
                allow_redirects=False,
            ) as response:
                return response, await _text_of(response)
        except TimeoutError:
            raise Fault("transient", f"no answer within the timeout of {config.timeout:g} s") from None
        except aiohttp.ClientSSLError as error:
            advice = "for a private certificate, set SSL_CERT_FILE"
            raise Fault("fatal", f"no secure connection; {advice} ({error.__cause__})") from None
        # These errors' own messages hold the proxy's address, and with it any password.
        except aiohttp.ClientProxyConnectionError:
            raise Fault("unreachable", "the proxy that the environment names does not answer") from None
        except aiohttp.ClientHttpProxyError as error:
            raise Fault("transient", f"the proxy answered with status {error.status}") from None
        except aiohttp.ClientConnectorError:
            raise unreachable() from None
        except ValueError:
            raise Fault("fatal", "the API key, or the proxy's address, is not well formed") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Fault("transient", f"the connection failed ({type(error).__name__})") from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            return tls_context()
        except (OSError, ValueError) as error:
            raise Fault("fatal", f"cannot use what the SSL_ variables name ({error})") from None


@lru_cache
def _url_of(api_base: str, path: str) -> URL:
    """Join the base URL and the path. Users may give a base that already ends with the path."""
    return URL(api_base.removesuffix(path) + path)


async def _text_of(response: aiohttp.ClientResponse) -> str:
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > MAX_RESPONSE_BYTES:
            raise Fault("transient", f"the response is over the limit of {MAX_RESPONSE_BYTES // 2**20} MB")
    return data.decode("utf-8-sig", errors="replace")
