"""The route to every other provider, and the one module that calls litellm."""

import copy
import logging
import os
import re
import socket
import warnings
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from types import ModuleType
from typing import Any, ClassVar

from identity_eval.models.config import OLLAMA, OPENAI_STYLE, ModelConfig
from identity_eval.models.dialects import corrected, without_litellm
from identity_eval.models.faults import Fault, sort_error, unreachable
from identity_eval.models.plain_json import Json, at, parsed
from identity_eval.models.refusals import Refusal
from identity_eval.models.types import Address
from identity_eval.text.model_output import json_objects

# These providers have their own words for reasoning, and litellm must be told in order to translate.
_TRANSLATES_REASONING = ("gemini", "vertex_ai", "bedrock", OLLAMA)
_LIBRARY_PREFIX = re.compile(r"^(?:(?:litellm\.)?\w+(?:Error|Exception|Timeout)(?::| -) ?)+")


class LitellmRoute:
    """Its connections are litellm's, which all runs in this process share."""

    _in_use: ClassVar[int] = 0

    def __init__(self) -> None:
        # Pays for the import now, so that it is not counted as a call's latency.
        _litellm()
        LitellmRoute._in_use += 1

    async def chat(
        self, config: ModelConfig, address: Address, body: Json, refused: Collection[Refusal]
    ) -> object:
        provider, name = config.route
        if provider in (OPENAI_STYLE, OLLAMA):
            _introduce(provider, name)
        # litellm edits what it is given.
        arguments = copy.deepcopy(_arguments(config, body, refused))
        arguments |= {"model": f"{provider}/{name}", **_connection(config, address)}
        sent: object = None

        def keep_what_was_sent(call: Json) -> None:
            nonlocal sent
            text = call.get("original_response")
            if isinstance(text, str) and not isinstance(sent, dict):
                sent = parsed(text)

        try:
            response = await _litellm().acompletion(**arguments, logger_fn=keep_what_was_sent)
        except Exception as error:
            # It fails on some replies that are whole, such as those whose content is a list.
            if reply := without_litellm(sent):
                return reply
            raise _as_fault(error, sent) from None
        return without_litellm(sent) or corrected(response.model_dump(), sent)

    async def embed(self, config: ModelConfig, address: Address, texts: list[str]) -> object:
        provider, name = config.route
        try:
            response = await _litellm().aembedding(
                model=f"{provider.removesuffix('_chat')}/{name}", input=texts, **_connection(config, address)
            )
        except Exception as error:
            raise _as_fault(error) from None
        return response.model_dump()

    async def close(self) -> None:
        LitellmRoute._in_use -= 1
        if not LitellmRoute._in_use:
            await _litellm().close_litellm_async_clients()
            _litellm().in_memory_llm_clients_cache.flush_cache()


@cache
def _litellm() -> ModuleType:
    # With these, litellm contacts only the endpoint that was chosen.
    os.environ.update(
        LITELLM_OFFLINE_MODE="true", LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_MODE="PRODUCTION"
    )
    import litellm

    litellm.suppress_debug_info = True
    litellm.telemetry = False
    litellm.disable_hf_tokenizer_download = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    warnings.filterwarnings("ignore", message="coroutine 'Logging.async_success_handler'")
    module: ModuleType = litellm
    return module


@cache
def _introduce(provider: str, name: str) -> None:
    """Otherwise litellm spends half of each call's CPU looking for this model's price, which we never read."""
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


def _arguments(config: ModelConfig, body: Json, refused: Collection[Refusal]) -> Json:
    """The body and the user's `extra_body`, each field where litellm passes it on to this provider."""
    provider = config.route.provider
    extra = {key: value for key, value in config.extra_fields.items() if key not in body}
    if provider == "anthropic":
        return extra | body
    named = dict(body)
    if provider in _TRANSLATES_REASONING or "chat_api" in refused:
        named |= {key: extra.pop(key) for key in ("reasoning_effort", "thinking") if key in extra}
    if provider == OLLAMA:
        # Arguments that litellm does not know become Ollama's options. It refuses to send these two.
        extra |= {key: named.pop(key) for key in ("logprobs", "top_logprobs") if key in named}
        window = {"num_ctx": config.context_limit} if config.context_limit else {}
        named = window | (extra.pop("options", None) or {}) | named
        # Recent versions then refuse a prompt that does not fit.
        extra = {"truncate": False, "shift": False} | extra
    return named | ({"extra_body": extra} if extra else {})


def _as_fault(error: Exception, sent: object = None) -> Fault:
    """litellm rewords an error and may change its status, so both are taken from the first cause."""
    causes = list(_causes(error))[::-1]
    if any(map(_cannot_connect, causes)):
        return unreachable()
    status = next(filter(None, map(_status, causes)), None)
    if status == 422 and at(sent, "error"):
        # This is the status that litellm gives an error in a 200 reply.
        return sort_error(200, sent)
    text = _LIBRARY_PREFIX.sub("", str(error).split("Traceback (most")[0])
    bodies = [*(getattr(cause, "body", None) for cause in causes), *json_objects(text)]
    body = next((body for body in bodies if at(body, "error") or at(body, "message")), text)
    return sort_error(status, body or type(error).__name__, next(filter(None, map(_headers, causes)), {}))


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
