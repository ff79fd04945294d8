"""Calls every provider that `direct` does not. This is the only module that calls litellm.

litellm converts replies too. But it reports every unknown finish reason as `stop`, and it reports the
requested model name instead of the real one. So those two fields always come from the provider's own reply.
"""

import copy
import logging
import os
import re
import socket
import warnings
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import Any, ClassVar

from yarl import URL

from identity_eval.core.text.model_output import json_objects
from identity_eval.models.config import OLLAMA, OPENAI_STYLE, ModelConfig
from identity_eval.models.faults import Fault, classify_error, unreachable
from identity_eval.models.network import prepare_proxy_for_litellm, redirected
from identity_eval.models.plain_json import Json, at, items_at, parsed, text_at
from identity_eval.models.types import Address

# Anthropic, Bedrock, Gemini, Cohere, and OpenAI's Responses API.
_ENDING_PATHS: tuple[tuple[str | int, ...], ...] = (
    ("stop_reason",),
    ("stopReason",),
    ("candidates", 0, "finishReason"),
    ("finish_reason",),
    ("incomplete_details", "reason"),
)

# With these, litellm contacts only the endpoint that was chosen.
OFFLINE_ENVIRONMENT = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
}

# These providers have their own words for reasoning, and litellm must be told in order to translate.
_TRANSLATES_REASONING = ("gemini", "vertex_ai", "bedrock", OLLAMA)
# On a redirect to another host, litellm's client drops only a key that is in the Authorization header.
_OWN_KEY_HEADER = ("anthropic", "gemini")
_LIBRARY_PREFIX = re.compile(r"^(?:(?:litellm\.)?\w+(?:Error|Exception|Timeout)(?::| -) ?)+")
# What the provider sent in answer to the call that this task is making.
_BODIES: ContextVar[list[str] | None] = ContextVar("bodies", default=None)


def without_litellm(sent: object) -> Json | None:
    """Convert a reply without litellm. Return None for a format that only litellm can convert."""
    if not isinstance(sent, dict):
        return None
    if isinstance(at(sent, "choices", 0, "message"), dict) or at(sent, "choices", 0, "error"):
        return sent
    return _from_ollama(sent) if "done" in sent else None


def corrected(translation: Json, sent: object) -> Json:
    """Return litellm's conversion with the finish reason and model name that the provider sent."""
    endings = [text_at(sent, *path) for path in _ENDING_PATHS]
    if at(sent, "object") == "response":
        endings.append(text_at(sent, "status"))
    if isinstance(sent, dict) and "stop_reason" in sent:
        endings.append("null")
    choices = items_at(translation, "choices")
    if choices and (ending := next(filter(None, endings), None)):
        choices = [choices[0] | {"finish_reason": ending}]
    return translation | {
        "choices": choices,
        "model": text_at(sent, "model") or text_at(sent, "modelVersion"),
    }


def _from_ollama(sent: Json) -> Json:
    message = sent.get("message")
    if isinstance(message, dict):
        message = message | {"reasoning_content": message.get("thinking")}
    ending = (sent.get("done_reason") or "stop") if sent["done"] is True else "incomplete"
    return {
        "model": sent.get("model"),
        "error": sent.get("error"),
        "choices": [
            {"message": message, "finish_reason": ending, "logprobs": {"content": sent.get("logprobs")}}
        ],
        "usage": {
            "prompt_tokens": sent.get("prompt_eval_count"),
            "completion_tokens": sent.get("eval_count"),
        },
    }


class LitellmTransport:
    """Sends requests through litellm. All runs in this process share litellm's connections."""

    _in_use: ClassVar[int] = 0

    def __init__(self) -> None:
        # Pays for the import now, so that it is not counted as a call's latency.
        _litellm()
        LitellmTransport._in_use += 1
        self._client: Any = None

    async def chat(self, config: ModelConfig, address: Address, body: Json) -> object:
        prepare_proxy_for_litellm(address.api_base)
        provider, name = config.route
        if provider in (OPENAI_STYLE, OLLAMA):
            _register_model(provider, name)
        # litellm edits what it is given.
        arguments = copy.deepcopy(_arguments(config, body))
        arguments |= {"model": f"{provider}/{name}", **_connection(config, address)}
        if provider in _OWN_KEY_HEADER:
            arguments["client"] = self._guarded_client()
        bodies: list[str] = []
        token = _BODIES.set(bodies)
        try:
            response = await _litellm().acompletion(**arguments)
        except Exception as error:
            # It fails on some replies that are whole, such as those whose content is a list.
            if reply := without_litellm(sent := _first_object(bodies)):
                return reply
            raise _as_fault(error, sent) from None
        finally:
            _BODIES.reset(token)
        return without_litellm(sent := _first_object(bodies)) or corrected(response.model_dump(), sent)

    async def embed(self, config: ModelConfig, address: Address, texts: list[str]) -> object:
        prepare_proxy_for_litellm(address.api_base)
        provider, name = config.route
        try:
            response = await _litellm().aembedding(
                model=f"{provider.removesuffix('_chat')}/{name}", input=texts, **_connection(config, address)
            )
        except Exception as error:
            raise _as_fault(error) from None
        return response.model_dump()

    async def close(self) -> None:
        LitellmTransport._in_use -= 1
        if self._client:
            await self._client.close()
        if not LitellmTransport._in_use:
            await _litellm().close_litellm_async_clients()
            _litellm().in_memory_llm_clients_cache.flush_cache()

    def _guarded_client(self) -> Any:
        from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

        self._client = self._client or AsyncHTTPHandler(event_hooks={"response": [_check_redirect]})
        return self._client


async def _check_redirect(response: Any) -> None:
    if response.has_redirect_location:
        redirected(URL(str(response.request.url)), response.headers["Location"])


@cache
def _litellm() -> ModuleType:
    os.environ.update(OFFLINE_ENVIRONMENT)
    import litellm
    from litellm.integrations.custom_logger import CustomLogger

    class BodyKeeper(CustomLogger):  # type: ignore[misc]
        def log_post_api_call(self, kwargs: Json, *_: object, **__: object) -> None:
            bodies, body = _BODIES.get(), kwargs.get("original_response")
            if bodies is not None and isinstance(body, str):
                bodies.append(body)

    # A call's own `logger_fn` would be simpler, but is lost on the way to OpenAI's Responses API.
    litellm.input_callback.append(BodyKeeper())
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    litellm.disable_hf_tokenizer_download = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    warnings.filterwarnings("ignore", message="coroutine 'Logging.async_success_handler'")
    warnings.filterwarnings("ignore", message="Items? .* using the `ReadOnly` qualifier")
    module: ModuleType = litellm
    return module


@cache
def _register_model(provider: str, name: str) -> None:
    """Add a model to litellm's price list.

    Otherwise litellm spends half of each call's CPU time looking for a price that is never used.
    """
    entry = {
        "litellm_provider": provider,
        "mode": "chat",
        "input_cost_per_token": 0,
        "output_cost_per_token": 0,
    }
    _litellm().model_cost[f"{provider}/{name}"] = entry


def _connection(config: ModelConfig, address: Address) -> Json:
    # litellm's own retries differ by provider and repeat refused keys, so the gateway does them.
    return {
        "api_base": address.api_base,
        "api_key": address.api_key,
        "timeout": config.timeout,
        "max_retries": 0,
    }


def _arguments(config: ModelConfig, body: Json) -> Json:
    """Build litellm's arguments from the body and the user's `extra_body`.

    Each field goes where litellm passes it on to this provider.
    """
    provider = config.route.provider
    extra = {key: value for key, value in config.extra_fields.items() if key not in body}
    if provider == "anthropic":
        return extra | body
    named = dict(body)
    if provider in _TRANSLATES_REASONING:
        named |= {key: extra.pop(key) for key in ("reasoning_effort", "thinking") if key in extra}
    if provider == OLLAMA:
        # Arguments that litellm does not know become Ollama's options. It refuses to send these two.
        extra |= {key: named.pop(key) for key in ("logprobs", "top_logprobs") if key in named}
        window = {"num_ctx": config.context_limit} if config.context_limit else {}
        named = window | (extra.pop("options", None) or {}) | named
        # Recent versions then refuse a prompt that does not fit.
        extra = {"truncate": False, "shift": False} | extra
    return named | ({"extra_body": extra} if extra else {})


def _first_object(bodies: list[str]) -> Json | None:
    return next((body for body in map(parsed, bodies) if isinstance(body, dict)), None)


def _as_fault(error: Exception, sent: object = None) -> Fault:
    """Convert an error from litellm to a `Fault`.

    litellm rewords an error and may change its status, so both are taken from the original cause.
    """
    causes = list(_causes(error))[::-1]
    if isinstance(causes[0], Fault):
        return causes[0]
    if any(map(_cannot_connect, causes)):
        return unreachable()
    status = next(filter(None, map(_status, causes)), None)
    if status == 422 and at(sent, "error"):
        # This is the status that litellm gives an error in a 200 reply.
        return classify_error(200, sent)
    text = _LIBRARY_PREFIX.sub("", str(error).split("Traceback (most")[0])
    bodies = [*(getattr(cause, "body", None) for cause in causes), *json_objects(text)]
    body = next((body for body in bodies if at(body, "error") or at(body, "message")), text)
    return classify_error(status, body or type(error).__name__, next(filter(None, map(_headers, causes)), {}))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _cannot_connect(error: BaseException) -> bool:
    by_name = type(error).__name__ in ("ClientConnectorError", "ClientConnectorDNSError")
    return by_name or isinstance(error, ConnectionRefusedError | socket.gaierror)


def _status(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None) or getattr(
        getattr(error, "response", None), "status_code", None
    )
    return status if isinstance(status, int) else None


def _headers(error: BaseException) -> Mapping[str, Any]:
    headers = getattr(error, "litellm_response_headers", None) or getattr(error, "headers", None)
    return dict(headers or getattr(getattr(error, "response", None), "headers", None) or {})
