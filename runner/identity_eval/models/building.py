"""Builds requests, as the body of an OpenAI chat completion. No other module does this."""

import json
from collections.abc import Collection
from urllib.parse import urlsplit

from identity_eval.models.config import ModelConfig
from identity_eval.models.faults import Refusal
from identity_eval.models.plain_json import Json, at, count_at, items_at, parsed
from identity_eval.models.prices import listed_provider
from identity_eval.models.types import Message, Request

# What litellm allows Claude for thinking at each `reasoning_effort`.
_THINKING_TOKENS = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16384}
_WRAPPER = "choice"


def chat_body(config: ModelConfig, request: Request, refused: Collection[Refusal]) -> Json:
    """Build the request body without `extra_body`, which each transport adds in its own way."""
    messages = request.messages
    limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
    body: Json = {"model": config.route.name, limit: output_limit(config, request)}
    if "seed" not in refused:
        body["seed"] = request.seed
    if config.temperature is not None and "temperature" not in refused:
        body["temperature"] = 1 if request.first_tokens and may_scale(config) else config.temperature
    if request.tools:
        body["tools"] = request.tools
    if request.first_tokens:
        body |= {"logprobs": True, "top_logprobs": request.first_tokens}
    if request.schema and "response_format" in refused:
        messages = _with_schema_in_prompt(messages, request.schema)
    elif request.schema:
        body["response_format"] = _response_format(config, request.schema)
    if "reasoning_content" in refused:
        messages = [{k: v for k, v in message.items() if k != "reasoning_content"} for message in messages]
    if _needs_breakpoints(config) and "cache_control" not in refused:
        messages = _with_breakpoints(messages, request)
    return body | {"messages": messages}


def may_scale(config: ModelConfig) -> bool:
    """Return whether the model's own temperature could distort its token probabilities.

    Some servers report them after applying it. The embedded server reports them before.
    """
    return not config.embedded and config.temperature not in (None, 1)


def known_refusals(config: ModelConfig) -> set[Refusal]:
    """Return the request parts that a model is known to refuse before any call is made.

    Claude and OpenAI's own models do not accept a temperature while they reason.
    """
    effort, thinking = config.extra_body.get("reasoning_effort"), at(config.extra_body, "thinking", "type")
    if effort in (None, "none") and thinking in (None, "disabled"):
        return set()
    provider = config.route.provider
    is_fixed = provider == "anthropic" or (provider == "openai" and listed_provider(config) == provider)
    return {"temperature"} if is_fixed else set()


def output_limit(config: ModelConfig, request: Request) -> int:
    if request.first_tokens:
        return 1
    if config.route.provider != "anthropic":
        return config.max_tokens
    # Anthropic refuses a limit that the allowance for thinking would use up.
    effort = str(config.extra_body.get("reasoning_effort"))
    thinking = count_at(config.extra_body, "thinking", "budget_tokens") or _THINKING_TOKENS.get(effort, 0)
    return config.max_tokens + (thinking if thinking >= config.max_tokens else 0)


def unwrapped(text: str, schema: Json) -> str:
    """Take an answer out of the wrapper object, if its schema was sent inside one."""
    answer = parsed(text) if _needs_wrapper(schema) else None
    is_wrapped = isinstance(answer, dict) and answer.keys() == {_WRAPPER}
    return json.dumps(at(answer, _WRAPPER)) if is_wrapped else text


def _response_format(config: ModelConfig, schema: Json) -> Json:
    # llama.cpp and Ollama make a grammar of any schema. Hosted providers want an object at its root.
    if _needs_wrapper(schema) and not config.local:
        schema = {
            "type": "object",
            "properties": {_WRAPPER: schema},
            "required": [_WRAPPER],
            "additionalProperties": False,
        }
    return {
        "type": "json_schema",
        "json_schema": {"name": "answer", "schema": schema, "strict": _is_strict(schema)},
    }


def _needs_wrapper(schema: Json) -> bool:
    return "anyOf" in schema


def _is_strict(schema: object) -> bool:
    """Return whether OpenAI's strict mode accepts a schema.

    It refuses untyped values, optional keys and additional keys.
    """
    if not isinstance(schema, dict) or not schema.keys() & {"type", "anyOf", "$ref"}:
        return False
    properties = schema.get("properties", {})
    is_closed = schema.get("additionalProperties") is False and set(items_at(schema, "required")) == set(
        properties
    )
    inner = [*properties.values(), *items_at(schema, "anyOf"), *schema.get("$defs", {}).values()]
    inner += [schema["items"]] if "items" in schema else []
    return (schema.get("type") != "object" or is_closed) and all(map(_is_strict, inner))


def _with_schema_in_prompt(messages: list[Message], schema: Json) -> list[Message]:
    rule = f"Answer with one JSON object, and nothing else, that fits this schema: {json.dumps(schema)}"
    first, *rest = messages
    if first["role"] == "system" and isinstance(first["content"], str):
        return [first | {"content": f"{first['content']}\n\n{rule}"}, *rest]
    return [{"role": "system", "content": rule}, *messages]


def _needs_breakpoints(config: ModelConfig) -> bool:
    """Return whether the prompt needs cache breakpoints.

    Claude caches only up to a breakpoint, but other models find the shared prefix themselves.
    """
    provider, name = config.route
    if provider == "anthropic":
        return True
    if "claude" not in name:
        return False
    return provider in ("bedrock", "vertex_ai", "openrouter") or (
        urlsplit(config.api_base or "").hostname == "openrouter.ai"
    )


def _with_breakpoints(messages: list[Message], request: Request) -> list[Message]:
    """Add cache breakpoints.

    Writing to the cache costs extra, so only text that another call will repeat is marked.
    """
    marked = list(messages)
    if shared := request.shared_prefix:
        rest = messages[0]["content"][len(shared) :]
        blocks = [_marked(shared), *([{"type": "text", "text": rest}] if rest.strip() else [])]
        marked[0] = messages[0] | {"content": blocks}
    is_a_chat = any(message["role"] == "assistant" for message in messages) and not request.tools
    # The reply before the last message too, since a reminder in that message may be gone by the next turn.
    for index in (-2, -1) if is_a_chat and request.continues and len(messages) > 1 else ():
        if isinstance(text := marked[index].get("content"), str) and text.strip():
            marked[index] = marked[index] | {"content": [_marked(text)]}
    return marked


def _marked(text: str) -> Json:
    return {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
