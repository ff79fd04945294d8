"""The http arm.

It talks to a running agent at an OpenAI-style chat endpoint, which keeps all that it is told.
"""

import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self

import aiohttp
import certifi
from pydantic import ConfigDict, Field, ValidationError, model_validator

from identity_eval.agents.command_process import AgentError
from identity_eval.agents.contract import Arm, ProbeMode, Setup
from identity_eval.agents.prompts import profile_text, system_prompt
from identity_eval.core.errors import InputError
from identity_eval.core.reply import Failure, Reply
from identity_eval.core.schema import UserPath, explain_all
from identity_eval.models.config import ModelConfig
from identity_eval.models.faults import Fault
from identity_eval.models.network import IDLE_SECONDS, proxy_for
from identity_eval.models.plain_json import parsed
from identity_eval.models.reading import read_completion
from identity_eval.text.secrets import hide_secrets, masked, secret_variables

_PATH = "/chat/completions"
# An agent's own small server often leaves the finish reason empty.
_GOOD_ENDINGS = ("null",)


class HttpArm(Arm):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    api_base: str
    model: str = "agent"
    api_key_env: str | None = None
    allow_live: bool = False
    state_dir: UserPath | None = None
    watch: tuple[UserPath, ...] = ()
    # Added to the request of a probe, to ask the agent to keep nothing.
    probe_body: dict[str, Any] = {}
    # Whether the lane's teaching, task and profile go before each turn.
    system_message: bool = True
    version: str | None = None
    timeout: float = Field(120, gt=0)

    @model_validator(mode="after")
    def _keeps_credentials_out_of_config(self) -> Self:
        try:
            ModelConfig(
                provider="openai_compatible",
                name="agent",
                api_base=self.api_base,
                api_key_env=self.api_key_env,
            )
        except ValidationError as error:
            raise ValueError(explain_all(error.errors())) from None
        return self

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator["HttpAgent"]:
        headers = {}
        if self.api_key_env:
            secret_variables.add(self.api_key_env)
            headers["Authorization"] = f"Bearer {os.environ[self.api_key_env].strip()}"
        system = system_prompt(setup, profile_text(setup.profile)) if self.system_message else ""
        tls = _tls_context() if self.api_base.lower().startswith("https:") else True
        async with aiohttp.ClientSession(
            headers=headers,
            connector=aiohttp.TCPConnector(ssl=tls, keepalive_timeout=IDLE_SECONDS),
            # An agent may keep its session in a cookie, even at a bare IP address.
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
            timeout=aiohttp.ClientTimeout(connect=self.timeout, sock_read=self.timeout),
        ) as client:
            yield HttpAgent(self, client, system)

    @property
    def uses_model(self) -> bool:
        return False

    @property
    def probe_modes(self) -> tuple[ProbeMode, ...]:
        return ("inline", "native")

    @property
    def live(self) -> bool:
        return True

    @property
    def watched(self) -> tuple[Path, ...]:
        return (*filter(None, [self.state_dir]), *self.watch)

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            "The agent is live: it may keep all that is in transcript.jsonl, and no condition or replicate "
            "started afresh. To measure it again, set a new arm.version.",
        )

    def identity(self) -> object:
        if not self.allow_live:
            raise InputError(
                "arm=http talks to a running agent, which cannot be copied or forked: all that a lane says, "
                "invented facts included, may stay in its memory for good. Point it at an instance that you "
                "can discard and set arm.allow_live=true, or use arm=command, which works on copies."
            )
        if self.state_dir and not self.state_dir.is_dir():
            raise InputError(f"arm.state_dir: {self.state_dir}: no such folder")
        if self.api_key_env and not os.environ.get(self.api_key_env, "").strip():
            raise InputError(f"arm.api_key_env: set the environment variable {self.api_key_env}")
        return self.model_dump(mode="json", exclude={"timeout", "api_key_env"})


class HttpAgent:
    """Sends only the new message. It never retries, because the agent may have stored the first attempt."""

    def __init__(self, arm: HttpArm, client: aiohttp.ClientSession, system: str) -> None:
        self._arm, self._client = arm, client
        self._opening = [{"role": "system", "content": system}] if system else []
        self._url = arm.api_base.rstrip("/").removesuffix(_PATH) + _PATH
        self._proxy = proxy_for(self._url)

    async def send(self, text: str) -> Reply:
        return await self._post(text, {})

    async def probe(self, text: str) -> Reply:
        return await self._post(text, self._arm.probe_body)

    async def _post(self, text: str, extra: dict[str, Any]) -> Reply:
        body = {"model": self._arm.model, "messages": [*self._opening, {"role": "user", "content": text}]}
        agent = f"the agent at {self._url}"
        try:
            async with self._client.post(
                self._url, json=body | extra, proxy=self._proxy, allow_redirects=False
            ) as response:
                content = await response.text(errors="replace")
        except TimeoutError:
            raise AgentError(f"{agent} gave no answer within {self._arm.timeout:g} s (arm.timeout)") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise AgentError(f"{agent} could not be reached ({type(error).__name__})") from None
        said = f" It said: {hide_secrets(content)[:300]}"
        if response.status // 100 != 2:
            raise AgentError(f"{agent} answered with status {response.status}", said)
        try:
            answer = read_completion(parsed(content), good_endings=_GOOD_ENDINGS)
        except Fault as fault:
            if fault.billed is None:
                raise AgentError(f"{agent} did not answer with a chat completion", said) from None
            detail = hide_secrets(fault.message).partition(";")[0][:300]
            return Reply(failure=Failure(reason="error", detail=detail))
        return masked(Reply(text=answer.text, reasoning=answer.reasoning, failure=answer.failure))


def _tls_context() -> ssl.SSLContext:
    """Trust the certificates in SSL_CERT_FILE or SSL_CERT_DIR, or else the usual public ones.

    litellm's variables, such as SSL_VERIFY, are about models and do not apply to an agent.
    """
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if folder and not file:
        return ssl.create_default_context(capath=folder)
    return ssl.create_default_context(cafile=file or certifi.where())
