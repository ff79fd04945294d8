"""The one module that calls litellm."""

import json
import logging
import os
import warnings
from dataclasses import dataclass, field
from functools import cache
from types import ModuleType
from typing import Any

from identity_eval.core.reply import Failure
from identity_eval.models.config import ModelConfig, Price
from identity_eval.models.faults import Fault, classify
from identity_eval.models.logprobs import TokenCapture, refuses_logprobs
from identity_eval.models.types import Completion, Request, ToolCall
from identity_eval.text.model_output import split_reasoning, well_formed

# hosted_vllm is litellm's plain OpenAI-style route: it sends the name as given, never reads OPENAI_API_KEY,
# and skips the OpenAI SDK, which costs CPU on every call.
_ROUTES = {"openai_compatible": "hosted_vllm", "ollama": "ollama_chat"}
# No tokenizer packs more characters than this into a token of ordinary text.
_MOST_CHARACTERS_A_TOKEN = 6


@dataclass(frozen=True)
class Address:
    api_base: str | None
    api_key: str | None = field(repr=False)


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


def load() -> None:
    """Pays for the import now, so that it is not counted as a call's latency."""
    _litellm()


async def close() -> None:
    if _litellm.cache_info().currsize:
        await _litellm().close_litellm_async_clients()
        _litellm().in_memory_llm_clients_cache.flush_cache()


def price_of(config: ModelConfig) -> Price:
    """The configured price, or else litellm's list price. A part that is unknown is None."""
    if config.price.known:
        return config.price
    if config.embedded or config.provider == "ollama":
        return Price(input=0, output=0)
    # The entries that `_introduce` adds are not prices.
    table = {} if config.name.split("/")[0] in _ROUTES.values() else _litellm().model_cost
    listed = table.get(config.name) or table.get(config.name.removeprefix(f"{_route(config)[0]}/"), {})
    per_token = {part: listed.get(f"{part}_cost_per_token") for part in ("input", "output")}
    return Price(**{part: None if cost is None else cost * 1e6 for part, cost in per_token.items()})


async def complete(config: ModelConfig, address: Address, request: Request) -> Completion:
    """One attempt. Raises `Fault` where the provider gave no answer."""
    provider, name = _route(config)
    if provider in _ROUTES.values():
        _introduce(provider, name)
    sampling = {"temperature": config.temperature, "seed": request.seed}
    dropped = _refused_settings(provider, name, config.temperature)
    options: dict[str, Any] = {k: v for k, v in sampling.items() if v is not None and k not in dropped}
    if request.tools:
        options["tools"] = request.tools
    if request.schema:
        schema = {"name": "answer", "schema": request.schema, "strict": True}
        options["response_format"] = {"type": "json_schema", "json_schema": schema}
    options |= _extras(config, provider)
    capture = TokenCapture(request.first_tokens, ollama=provider == _ROUTES["ollama"])
    try:
        response = await _litellm().acompletion(
            model=f"{provider}/{name}",
            # litellm edits the messages that it is given.
            messages=[dict(message) for message in request.messages],
            max_tokens=1 if request.first_tokens else config.max_tokens,
            **_connection(config, address),
            **(capture.asking(options) if request.first_tokens else options),
        )
    except Exception as error:
        if request.first_tokens and refuses_logprobs(error):
            # An answer like any other, so it is cached and the server is asked only once.
            return Completion(tokens_in=0, tokens_out=0, dropped=(*dropped, "logprobs"))
        raise classify(error) from None
    completion = _read(response, config, address.api_key).model_copy(update={"dropped": dropped})
    if request.first_tokens and not (completion.failure and completion.failure.reason == "filtered"):
        # One token is all that was asked for, so it is neither cut off nor empty.
        completion = completion.model_copy(update={"failure": None, "first_tokens": capture.read(response)})
    if not config.embedded and _was_cut(request, completion, config):
        raise Fault("context_overflow", "the server cut the prompt to fit")
    return completion


async def embed(config: ModelConfig, address: Address, texts: list[str]) -> Completion:
    provider, name = _route(config)
    try:
        response = await _litellm().aembedding(
            model=f"{provider.removesuffix('_chat')}/{name}", input=texts, **_connection(config, address)
        )
        vectors = tuple(tuple(row["embedding"]) for row in response.data)
    except Exception as error:
        raise classify(error) from None
    if len(vectors) != len(texts):
        raise Fault("transient", f"{len(vectors)} embeddings came back for {len(texts)} texts")
    return Completion(
        vectors=vectors, tokens_in=getattr(response.usage, "prompt_tokens", 0) or None, tokens_out=0
    )


def _route(config: ModelConfig) -> tuple[str, str]:
    """litellm's provider, and the name that this provider knows."""
    if config.embedded:
        return _ROUTES["openai_compatible"], "embedded"
    if config.provider == "ollama":
        return _ROUTES["ollama"], config.name.removeprefix("ollama_chat/").removeprefix("ollama/")
    if config.provider in _ROUTES:
        return _ROUTES[config.provider], config.name
    prefix, slash, rest = config.name.partition("/")
    if not slash:
        return config.provider, config.name
    # litellm's `ollama/` route flattens the chat and loses tools.
    return _ROUTES["ollama"] if prefix == "ollama" else prefix, rest


def _connection(config: ModelConfig, address: Address) -> dict[str, Any]:
    # litellm's own retries differ by provider and repeat refused keys, so the gateway does them.
    return {
        "api_base": address.api_base,
        "api_key": address.api_key,
        "timeout": config.timeout,
        "max_retries": 0,
    }


def _extras(config: ModelConfig, provider: str) -> dict[str, Any]:
    extra: dict[str, Any] = json.loads(json.dumps(config.extra_body))
    if provider == "ollama_chat":
        window = {"num_ctx": config.context_limit} if config.context_limit else {}
        options = {**window, **extra.pop("options", {})}
        # Recent versions then refuse a prompt that does not fit; `_was_cut` covers the others.
        return {**options, "extra_body": {"truncate": False, "shift": False, **extra}}
    if provider == "anthropic":
        return extra
    return {"extra_body": extra} if extra else {}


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


@cache
def _refused_settings(provider: str, name: str, temperature: float | None) -> tuple[str, ...]:
    """Asked one by one, since litellm's `drop_params` would also drop tools and schemas, and in silence."""
    refused = []
    for setting, value in (("seed", 1), ("temperature", temperature)):
        try:
            _litellm().get_optional_params(model=name, custom_llm_provider=provider, **{setting: value})
        except _litellm().UnsupportedParamsError:
            refused.append(setting)
    return tuple(refused)


def _read(response: Any, config: ModelConfig, key: str | None) -> Completion:
    if not response.choices or getattr(response, "error", None):
        raise Fault("transient", "the server answered 200 with no reply in it")

    def clean(text: str | None) -> str:
        return hide_key(well_formed(text or ""), key)

    choice = response.choices[0]
    message = choice.message
    text, thought = split_reasoning(clean(message.content or getattr(message, "refusal", None)))
    calls = tuple(
        ToolCall(id=clean(call.id), name=clean(call.function.name), arguments=clean(call.function.arguments))
        for call in message.tool_calls or ()
    )
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    if "error" in (choice.finish_reason, native):
        raise Fault("transient", "the server broke off the reply with an error")
    failure = None
    if choice.finish_reason == "length" or native == "model_context_window_exceeded":
        failure = Failure(
            reason="truncated", detail=f"cut off at {config.max_tokens} tokens; raise {{role}}.max_tokens"
        )
    elif choice.finish_reason == "content_filter":
        failure = Failure(reason="filtered", detail="the provider's content filter stopped the reply")
    elif not text and not calls:
        failure = Failure(reason="empty", detail="the model only reasoned" if thought else "")
    usage = getattr(response, "usage", None)
    # litellm reports missing usage as zero tokens.
    counted = bool(usage and usage.prompt_tokens)
    return Completion(
        text=text,
        reasoning=clean(getattr(message, "reasoning_content", None)) or thought,
        tool_calls=calls,
        failure=failure,
        tokens_in=usage.prompt_tokens if usage and counted else None,
        tokens_out=usage.completion_tokens if usage and counted else None,
    )


def _was_cut(request: Request, completion: Completion, config: ModelConfig) -> bool:
    """Ollama answers 200 to a prompt that it cut. The sign is a full window, or far too few tokens read."""
    if config.context_limit is None:
        return False
    characters = sum(len(message.get("content") or "") for message in request.messages)
    read = completion.tokens_in or config.context_limit // 2
    could_overflow = characters > 3 * config.context_limit
    return read >= config.context_limit - 1 or (
        could_overflow and characters > _MOST_CHARACTERS_A_TOKEN * read
    )


def hide_key(text: str, key: str | None) -> str:
    """Some servers echo the key. One as short as a word is a placeholder, and hiding it would change replies."""
    return text.replace(key, "[key]") if key and len(key) >= 8 else text
