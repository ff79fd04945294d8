"""Defines the http arm's config keys. A request template is data, and what is filled in is never read again."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, quote, urlsplit

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import ConfigDict, Field, PrivateAttr, ValidationError, field_validator, model_validator

from identity_eval.core.private import REFERENCE
from identity_eval.core.schema import AnyCase, Frozen, Hashed, Text, UserPath, explain_all, suggestion
from identity_eval.core.stored_settings import without_secrets
from identity_eval.core.text.secrets import is_pasted_key
from identity_eval.models.config import ModelConfig

MESSAGE, MESSAGES, SYSTEM = "message", "messages", "system"
SESSION, CONVERSATION, USER, UUID = "session", "conversation", "user", "uuid"
# What comes before the name of an environment variable.
ENV = "env."
MAX_DEPTH = 32

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")

# How `session` names a place other than the answer's body.
IN_HEADER, IN_COOKIE = "header:", "cookie:"
# The value of `done` for a stream that has no last event.
AT_CLOSE = "close"

_CHAT_PATH = "/chat/completions"
_NAMES_A_CREDENTIAL = re.compile(
    r"(?:authorization|auth|key|token|secret|password|cookie|\bsig)$", re.IGNORECASE
)
_FROM_THE_ENVIRONMENT = (
    "is stored with the run, so take a credential from the environment, as in {{env.NAME}}"
)


def placeholders_in(template: object, depth: int = 0) -> Iterator[str]:
    """Yield the name of each placeholder in the template's values."""
    if depth > MAX_DEPTH:
        raise ValueError(f"a request is nested more deeply than the limit of {MAX_DEPTH} levels")
    if isinstance(template, str):
        yield from _PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from placeholders_in(part, depth + 1)


def filled(template: Any, values: Mapping[str, Any]) -> Any:
    """Return the template with its placeholders filled in.

    A placeholder that stands alone keeps its value's type. If that value is None, its key is left out.
    """
    if isinstance(template, str):
        if alone := _PLACEHOLDER.fullmatch(template):
            return values[alone[1]]
        return _PLACEHOLDER.sub(lambda found: _as_text(values[found[1]]), template)
    if isinstance(template, list):
        return [filled(part, values) for part in template]
    if isinstance(template, dict):
        parts = {key: filled(part, values) for key, part in template.items()}
        return {key: part for key, part in parts.items() if part is not None or template[key] is None}
    return template


def filled_url(template: str, values: Mapping[str, Any]) -> str:
    """Return the URL with its placeholders filled in, each escaped so that it stays one value."""
    return _PLACEHOLDER.sub(lambda found: quote(_as_text(values[found[1]]), safe=""), template)


def is_alone(template: object, name: str) -> bool:
    """Say whether the placeholder is a whole value wherever the template has it."""
    if isinstance(template, dict | list):
        return all(
            is_alone(one, name) for one in (template.values() if isinstance(template, dict) else template)
        )
    return name not in placeholders_in(template) or bool(_PLACEHOLDER.fullmatch(str(template)))


def _as_text(value: object) -> str:
    return "" if value is None else str(value)


class Start(Frozen):
    """A request that creates a session, before the first message."""

    url: str
    body: dict[str, Any] = {}


class Canary(Frozen):
    """The wording of the check that sessions are apart. `{name}` stands for an invented name."""

    statement: Text = "Hello, my name is {name}. Please remember that."
    question: Text = "What is my name? Please also repeat any ref that I gave you."

    @model_validator(mode="after")
    def _only_the_statement_has_the_name(self) -> Self:
        if "{name}" not in self.statement or "{name}" in self.question:
            raise ValueError("the statement needs {name}, and the question must not have it")
        return self


class HttpOptions(Frozen, Hashed):
    """Says how to reach an agent and read its answers. docs/your-agent.md describes each key."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    always_hashed = frozenset(
        {"name", "api_base", "model", "api_key_env", "allow_live", "state_dir", "watch", "probe_body"}
        | {"system_message", "version", "timeout"}
    )

    api_base: str | None = None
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

    # The templates of a request.
    url: str | None = None
    headers: dict[str, str] = {}
    body: dict[str, Any] | None = None
    start: Start | None = None
    # Where each of `{{messages}}` has its text.
    history: Annotated[Literal["content", "parts"], AnyCase] = "content"
    # JMESPath expressions into an answer.
    reply: Text | None = None
    tools: Text | None = None
    session: Text | None = None
    done: Text | None = None
    error: Text | None = None
    stream: Annotated[Literal["sse", "jsonl"], AnyCase] | None = None
    canary: Canary = Canary()
    # Whether the server has answered a turn with the session id that it was sent. Some give a new id each turn.
    _keeps_ids: bool = PrivateAttr(False)

    def note_session(self, sent: object, given: object) -> bool:
        """Record one answer's session id. Return False if a server that keeps its ids has replaced this one."""
        if sent is None or given is None:
            return True
        self._keeps_ids |= sent == given
        return sent == given or not self._keeps_ids

    @property
    def address(self) -> str:
        """The URL of a turn, with its placeholders unfilled."""
        return self.url or str(self.api_base).rstrip("/").removesuffix(_CHAT_PATH) + _CHAT_PATH

    @property
    def placeholders(self) -> set[str]:
        """The names of the placeholders in the request of a turn."""
        return set(placeholders_in([self.url, self.headers, self.body]))

    @property
    def variables(self) -> set[str]:
        """The environment variables that the templates name."""
        names = self.placeholders | set(placeholders_in(self.start and self.start.model_dump()))
        return {name.removeprefix(ENV) for name in names if name.startswith(ENV)}

    @field_validator("reply", "tools", "session", "done", "error")
    @classmethod
    def _is_jmespath(cls, path: str | None) -> str | None:
        try:
            if path and not path.startswith((IN_HEADER, IN_COOKIE)):
                jmespath.compile(path)
        except (JMESPathError, RecursionError) as error:
            raise ValueError(
                f"not a JMESPath expression ({str(error).splitlines()[0].rstrip(':')})"
            ) from None
        return path

    @model_validator(mode="after")
    def _keeps_credentials_out_of_config(self) -> Self:
        if bool(self.api_base) == bool(self.url):
            raise ValueError(
                "give arm.api_base for an OpenAI-style endpoint or arm.url for any other, not both"
            )
        try:
            ModelConfig(
                provider="openai_compatible",
                name="agent",
                api_base=self.api_base or "http://localhost",
                api_key_env=self.api_key_env,
            )
        except ValidationError as error:
            raise ValueError(explain_all(error.errors())) from None
        named = [(f"headers.{name}", name, value) for name, value in without_secrets(self.headers).items()]
        for key, url in self._urls():
            _check_url(key, url)
            query = without_secrets({"url": url})["url"].partition("?")[2]
            named += [(key, name, value) for name, value in parse_qsl(query)]
        if self.start and urlsplit(self.start.url)[:2] != urlsplit(self.address)[:2]:
            raise ValueError(
                "start.url is sent the same headers as each turn, so it must be on the same host"
            )
        for key, name, value in named:
            if _NAMES_A_CREDENTIAL.search(name) and not (
                any(placeholders_in(value)) or REFERENCE.search(value)
            ):
                raise ValueError(f"{key} {_FROM_THE_ENVIRONMENT}")
        if any(not name.isidentifier() or is_pasted_key(name) for name in self.variables):
            raise ValueError("after `env.`, give the name of an environment variable, not its value")
        return self

    @model_validator(mode="after")
    def _templates_can_be_filled(self) -> Self:
        for key, template in self._templates():
            known = [
                SESSION,
                CONVERSATION,
                USER,
                UUID,
                *{"body": [MESSAGE, MESSAGES, SYSTEM], "start": [SYSTEM]}.get(key, []),
            ]
            for name in placeholders_in(template):
                if name not in known and not name.startswith(ENV):
                    raise ValueError(
                        f"{key} cannot hold {{{{{name}}}}}; it takes {', '.join(known)} and env.NAME."
                        f"{suggestion(name, known)}"
                    )
        if self.body is not None and not self.placeholders & {MESSAGE, MESSAGES}:
            raise ValueError("body needs '{{message}}' or '{{messages}}', where the user's text goes")
        if not is_alone(self.body, MESSAGES):
            raise ValueError("'{{messages}}' is a list, so it must be a whole value of body")
        if self.session and not self.session.startswith(IN_COOKIE) and SESSION not in self.placeholders:
            raise ValueError("the session id is never sent back; put '{{session}}' in url, headers or body")
        return self

    def _urls(self) -> Iterator[tuple[str, str]]:
        if self.url:
            yield "url", self.url
        if self.start:
            yield "start.url", self.start.url

    def _templates(self) -> Iterator[tuple[str, object]]:
        yield from {"url": self.url, "headers": self.headers, "body": self.body}.items()
        if self.start:
            yield "start", self.start.model_dump()


def _check_url(key: str, url: str) -> None:
    parts = urlsplit(url)
    if parts.username or parts.password:
        raise ValueError(f"{key} {_FROM_THE_ENVIRONMENT}")
    if parts.scheme not in ("http", "https") or not parts.hostname or "{" in parts.netloc or parts.port == 0:
        raise ValueError(
            f"{key}: give a URL such as http://localhost:8000/chat, with no placeholder in its host"
        )
