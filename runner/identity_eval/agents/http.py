"""The http arm.

It talks to a running agent at a JSON endpoint, which may keep all that it is told.
"""

import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import certifi

from identity_eval.agents.contract import Arm, ProbeMode, Setup
from identity_eval.agents.endpoint.agent import HttpAgent
from identity_eval.agents.endpoint.options import HttpOptions
from identity_eval.agents.endpoint.template import CONVERSATION, MESSAGES, SESSION, SYSTEM, placeholders_in
from identity_eval.agents.prompts import profile_text, system_prompt
from identity_eval.core.errors import InputError
from identity_eval.models.network import IDLE_SECONDS
from identity_eval.text.secrets import secret_variables


class HttpArm(HttpOptions, Arm):
    """Reaches a running agent over HTTP."""

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator[HttpAgent]:
        secret_variables.update(self.variables)
        headers = {}
        if self.api_key_env:
            secret_variables.add(self.api_key_env)
            headers["Authorization"] = f"Bearer {os.environ[self.api_key_env].strip()}"
        system = system_prompt(setup, profile_text(setup.profile)) if self.system_message else ""
        tls = _tls_context() if self.address.lower().startswith("https:") else True
        async with aiohttp.ClientSession(
            headers=headers,
            connector=aiohttp.TCPConnector(ssl=tls, keepalive_timeout=IDLE_SECONDS),
            # An agent may keep its session in a cookie, even at a bare IP address.
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
            timeout=aiohttp.ClientTimeout(connect=self.timeout, sock_read=self.timeout),
        ) as client:
            agent = HttpAgent(self, client, system)
            await agent.start()
            yield agent

    @property
    def has_sessions(self) -> bool:
        return bool(self.session or self.placeholders & {SESSION, CONVERSATION, MESSAGES})

    @property
    def sends_persona(self) -> bool:
        names = self.placeholders | set(placeholders_in(self.start and self.start.body))
        return self.system_message and (self.body is None or bool(names & {SYSTEM, MESSAGES}))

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
        if self.has_sessions:
            return (
                "The agent is live: it may keep all that is in transcript.jsonl. Each conversation had a new "
                "session, and nothing else was reset. To measure it again, set a new arm.version.",
            )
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
        for name in sorted(self.variables):
            if not os.environ.get(name, "").strip():
                raise InputError(f"arm: {{{{env.{name}}}}}: set the environment variable {name}")
        return self.model_dump(mode="json", exclude={"timeout", "api_key_env"})


def _tls_context() -> ssl.SSLContext:
    """Trust the certificates in SSL_CERT_FILE or SSL_CERT_DIR, or else the usual public ones.

    litellm's variables, such as SSL_VERIFY, are about models and do not apply to an agent.
    """
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if folder and not file:
        return ssl.create_default_context(capath=folder)
    return ssl.create_default_context(cafile=file or certifi.where())
