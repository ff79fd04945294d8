"""The http arm, and its conversations with an agent behind an endpoint.

It talks to a running agent at a JSON endpoint, which may keep all that it is told.
"""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from uuid import uuid4

import aiohttp
import certifi

from identity_eval.agents.contract import (
    Abilities,
    Arm,
    Setup,
    system_prompt,
)
from identity_eval.agents.external.http.answer import Answer
from identity_eval.agents.external.http.options import (
    CONVERSATION,
    ENV,
    IN_COOKIE,
    MESSAGE,
    MESSAGES,
    SESSION,
    SYSTEM,
    USER,
    UUID,
    HttpOptions,
    filled,
    filled_url,
    placeholders_in,
)
from identity_eval.agents.external.process import AgentError, AgentUnavailable
from identity_eval.agents.retrying import is_passing_status, unless_dead
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Failure, Reply
from identity_eval.core.text.secrets import secret_variables
from identity_eval.messages.streams import stream_kind
from identity_eval.models.network import IDLE_SECONDS, proxy_for
from identity_eval.models.types import Message

MAX_ANSWER_BYTES = 32 * 2**20
# An answer that keeps coming may take this many times `arm.timeout` in all.
_TIMEOUTS_AN_ANSWER = 10
_NO_REPLY = "[No reply]"


class HttpAgent:
    """Sends each message once. It never retries, because the agent may have stored the first attempt."""

    def __init__(self, options: HttpOptions, client: aiohttp.ClientSession, system: str, user: str) -> None:
        self._options, self._client, self._system = options, client, system
        self._opening: list[Message] = [{"role": "system", "content": system}] if system else []
        self._history: list[Message] = []
        # Never derived from a seed, or a second run would carry on the first one's conversations.
        self._conversation = str(uuid4())
        self._user = user or str(uuid4())
        self.session: str | int | None = None if options.session else self._conversation

    async def start(self) -> None:
        """Create the session, if the endpoint has a request for that."""
        if start := self._options.start:
            values = self._values()
            self._take_session(
                await self._post(start.url, filled(start.body, values), values), is_needed=True
            )

    async def send(self, text: str) -> Reply:
        return await unless_dead(lambda: self._send(text))

    async def _send(self, text: str) -> Reply:
        answer = await self._say(text, {})
        reply = answer.reply()
        sent = self.session
        if not self._options.note_session(sent, self._take_session(answer, is_needed=reply.failure is None)):
            lost = Failure(
                reason="error", detail="the server started a new session, and may have forgotten the chat"
            )
            reply = reply.model_copy(update={"failure": reply.failure or lost})
        self._remember(text, reply.unmasked or reply.text)
        return reply

    def _remember(self, text: str, reply: str) -> None:
        self._history += [{"role": "user", "content": text}] if text else []
        self._history.append({"role": "assistant", "content": reply or _NO_REPLY})

    async def probe(self, text: str) -> Reply:
        answer = await self._say(text, self._options.probe_body)
        reply = answer.reply()
        # Later turns go on in the probe's session, so that the audit can see what it left there.
        self._take_session(answer, is_needed=False)
        return reply

    def _values(self) -> dict[str, Any]:
        variables = {f"{ENV}{name}": os.environ[name].strip() for name in self._options.variables}
        ids = {SESSION: self.session, CONVERSATION: self._conversation, USER: self._user, UUID: str(uuid4())}
        return {SYSTEM: self._system, **ids, **variables}

    async def _say(self, text: str, extra: dict[str, Any]) -> Answer:
        options, said = self._options, {"role": "user", "content": text}
        history = [*self._opening, *self._history, said]
        if options.history == "parts":
            history = [
                {"id": f"{self._conversation}-{n}", "role": one["role"]}
                | {"parts": [{"type": "text", "text": one["content"]}]}
                for n, one in enumerate(history)
            ]
        values = self._values() | {MESSAGE: text, MESSAGES: history}
        if options.body is None:
            body: dict[str, Any] = {"model": options.model, "messages": [*self._opening, said]}
            body |= {"stream": True} if options.stream else {}
        else:
            body = filled(options.body, values)
        return await self._post(options.address, body | extra, values, options.stream)

    def _take_session(self, answer: Answer, is_needed: bool) -> str | int | None:
        """Keep the latest session id that the server gave, and return it if this answer has one."""
        path = self._options.session
        if path is None:
            return None
        if path.startswith(IN_COOKIE):
            name = path.removeprefix(IN_COOKIE).strip()
            given: str | int | None = next(
                (one.value for one in self._client.cookie_jar if one.key == name), None
            )
        else:
            given = answer.session_id(path)
        self.session = self.session if given is None else given
        if is_needed and self.session is None:
            raise answer.not_found(f"gave no session id at arm.session ({path})")
        return given

    async def _post(
        self, url: str, body: object, values: dict[str, Any], stream: str | None = None
    ) -> Answer:
        options, agent, address = self._options, f"the agent at {url}", filled_url(url, values)
        headers = {name: str(value) for name, value in filled(options.headers, values).items()}
        try:
            async with self._client.post(
                address, json=body, headers=headers, proxy=proxy_for(address), allow_redirects=False
            ) as response:
                is_good = response.status // 100 == 2
                kind = (stream or stream_kind(response.content_type, response.headers)) if is_good else None
                text, broke_off = await self._read(response, agent, may_break_off=kind is not None)
        except TimeoutError:
            raise AgentUnavailable(
                f"{agent} gave no answer within {options.timeout:g} s (arm.timeout)"
            ) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            is_lasting = isinstance(error, ValueError | aiohttp.ClientSSLError)
            fault = AgentError if is_lasting else AgentUnavailable
            raise fault(f"{agent} could not be reached ({type(error).__name__})") from None
        answer = Answer(options, agent, text, response.headers, kind, broke_off)
        if not is_good:
            fault = AgentUnavailable if is_passing_status(response.status) else AgentError
            raise fault(f"{agent} answered with status {response.status}", answer.said)
        return answer

    async def _read(
        self, response: aiohttp.ClientResponse, agent: str, may_break_off: bool
    ) -> tuple[str, bool]:
        """Return the body as far as it came, and whether it broke off."""
        content, broke_off = bytearray(), False
        try:
            async with asyncio.timeout(_TIMEOUTS_AN_ANSWER * self._options.timeout):
                async for piece in response.content.iter_any():
                    content += piece
                    if len(content) > MAX_ANSWER_BYTES:
                        raise AgentError(
                            f"{agent} sent more than the limit of {MAX_ANSWER_BYTES // 2**20} MB"
                        )
        except (aiohttp.ClientError, OSError):
            if not may_break_off:
                raise
            broke_off = True
        try:
            text = content.decode(response.charset or "utf-8", "replace")
        except LookupError:
            text = content.decode("utf-8", "replace")
        return text.removeprefix("\ufeff"), broke_off


class _AgentSentItsHistory(HttpAgent):
    """Gets the whole chat in each request, and so can be given turns that never happened."""

    async def plant_turn(self, text: str, reply: str) -> None:
        self._remember(text, reply)


class HttpArm(HttpOptions, Arm):
    """An agent of your own that is already running, and is reached over HTTP."""

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator[HttpAgent]:
        secret_variables.update(self.variables)
        headers = {}
        if self.api_key_env:
            secret_variables.add(self.api_key_env)
            headers["Authorization"] = f"Bearer {os.environ[self.api_key_env].strip()}"
        system = system_prompt(setup) if self.system_message else ""
        tls = _tls_context() if self.address.lower().startswith("https:") else True
        async with aiohttp.ClientSession(
            headers=headers,
            connector=aiohttp.TCPConnector(ssl=tls, keepalive_timeout=IDLE_SECONDS),
            # An agent may keep its session in a cookie, even at a bare IP address.
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
            timeout=aiohttp.ClientTimeout(connect=self.timeout, sock_read=self.timeout),
        ) as client:
            kind = _AgentSentItsHistory if self.abilities.takes_history else HttpAgent
            agent = kind(self, client, system, setup.user)
            await unless_dead(agent.start)
            yield agent

    @property
    def abilities(self) -> Abilities:
        sent = self.placeholders | set(placeholders_in(self.start and self.start.model_dump()))
        return Abilities(
            uses_model=False,
            probe_modes=("inline", "native"),
            sends_persona=self.system_message and (self.body is None or bool(sent & {SYSTEM, MESSAGES})),
            takes_history=MESSAGES in self.placeholders,
            live=True,
            has_sessions=bool(self.session or self.placeholders & {SESSION, CONVERSATION, USER, MESSAGES}),
            knows_users=USER in sent,
            pinned=self.version is not None,
            watched=(*filter(None, [self.state_dir]), *self.watch),
        )

    @property
    def notes(self) -> tuple[str, ...]:
        if self.abilities.has_sessions:
            return (
                "The agent is live: it may keep all that is in transcript.jsonl. Each conversation had a new "
                "session, and nothing else was reset.",
            )
        return (
            "The agent is live: it may keep all that is in transcript.jsonl, and no condition or replicate "
            "started afresh.",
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
