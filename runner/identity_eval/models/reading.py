"""Parses replies from plain JSON in the format of an OpenAI chat completion. No other module does this."""

import json
import math
import re
from collections.abc import Callable, Collection
from typing import Literal

from identity_eval.core.exchange import Failure
from identity_eval.core.text.model_output import well_formed
from identity_eval.core.text.reasoning import read_answer
from identity_eval.models.faults import Fault, classify_error
from identity_eval.models.plain_json import Json, at, count_at, items_at, parsed, text_at
from identity_eval.models.types import READER, Completion, Token, ToolCall

Ending = Literal["whole", "truncated", "filtered"]

# Finish reasons, in lower case. Any other is a reply that broke off.
_REASONS: dict[Ending, str] = {
    "whole": "stop end end_turn stop_sequence eos eos_token complete completed "
    "tool_calls tool_call tool_use function_call",
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "filtered": "content_filter content_filtered refusal safety recitation blocklist prohibited_content spii "
    "image_safety language sensitive error_toxic guardrail_intervened",
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}
_BROKEN = re.compile(r"error|abort|cancel|fail|malformed|unexpected|incomplete|missing|too_many")

# What a provider may need back with a tool's result, on the message and on each call.
_MESSAGE_CARRIES = (
    "thinking_blocks",
    "reasoning_content",
    "reasoning_details",
    "reasoning_items",
    "extra_content",
)
_CALL_CARRIES = ("extra_content", "provider_specific_fields", "thought_signature")
_LONGEST_NAME = 200

Clean = Callable[[str], str]


def read_completion(
    body: object, clean: Clean = well_formed, good_endings: Collection[str] = ()
) -> Completion:
    """Parse a response, or raise `Fault` if it holds no finished reply.

    All text from the server is passed through `clean`.
    """
    if at(body, "error"):
        raise classify_error(200, body)
    choice = at(body, "choices", 0)
    if not isinstance(choice, dict):
        raise Fault("transient", "the server answered 200 with no reply in it")
    message = choice.get("message")
    said, thought = _content(message)
    reply, billed = read_answer(clean(said)), read_usage(body)
    try:
        ending = _ending(choice, good_endings)
    except Fault as fault:
        fault.billed = billed.model_copy(update={"text": reply.text})
        raise
    if ending == "whole" and not isinstance(message, dict):
        raise Fault("transient", "the server answered 200 with no reply in it")
    reasoning = "\n".join(filter(None, [clean(thought), reply.reasoning]))
    calls = tuple(_tool_call(call, clean) for call in items_at(message, "tool_calls"))
    failure = _cut_short(ending) or (None if calls else reply.failure)
    if not (failure or reply.text or calls):
        failure = Failure(reason="empty", detail="the model only reasoned" if reasoning else "")
    read = {
        "text": reply.text,
        "reasoning": reasoning,
        "tool_calls": calls,
        "carried": _carried(message, _MESSAGE_CARRIES, clean) if calls else {},
        "first_tokens": _first_tokens(choice, clean),
        "failure": failure,
        "refused": any(text_at(part, "refusal") for part in (message, *items_at(message, "content"))),
        "tier": clean(text_at(body, "service_tier"))[:_LONGEST_NAME],
        "served": " ".join(clean(text_at(body, "model")).split())[:_LONGEST_NAME],
    }
    return billed.model_copy(update=read)


def read_usage(body: object) -> Completion:
    """Parse only the token counts. Input tokens include cached ones, and output tokens include reasoning."""
    usage = at(body, "usage")
    details = at(usage, "prompt_tokens_details")
    tokens_in = count_at(usage, "prompt_tokens")
    cached = (
        count_at(details, "cached_tokens")
        or count_at(usage, "cache_read_input_tokens")
        or count_at(usage, "prompt_cache_hit_tokens")
        or count_at(usage, "cached_tokens")
        or count_at(body, "timings", "cache_n")
    )
    written = count_at(details, "cache_write_tokens") or count_at(usage, "cache_creation_input_tokens")
    if not tokens_in:
        # litellm, and some servers, report missing usage as zero.
        return Completion(reader=READER)
    if cached + written > tokens_in:
        # A proxy passed on Anthropic's count, which leaves these out.
        tokens_in += cached + written
    tokens_out = count_at(usage, "completion_tokens")
    reasoning = count_at(usage, "completion_tokens_details", "reasoning_tokens") or count_at(
        usage, "reasoning_tokens"
    )
    # xAI and Gemini count reasoning apart, and Gemini shows it only in the total.
    if reasoning > tokens_out:
        tokens_out += reasoning
    tokens_out = max(tokens_out, count_at(usage, "total_tokens") - tokens_in)
    return Completion(
        tokens_in=tokens_in,
        tokens_out=tokens_out,
        tokens_cached=cached,
        tokens_written=written,
        reader=READER,
    )


def read_vectors(body: object, texts: int) -> Completion:
    if at(body, "error"):
        raise classify_error(200, body)
    rows = sorted(items_at(body, "data"), key=lambda row: count_at(row, "index"))
    vectors = [items_at(row, "embedding") for row in rows]
    usable = [v for v in vectors if v and all(isinstance(x, int | float) and math.isfinite(x) for x in v)]
    if not len(usable) == len(vectors) == texts:
        raise Fault("transient", f"{len(usable)} embeddings came back for {texts} texts")
    tokens_in = count_at(body, "usage", "prompt_tokens") or None
    return Completion(vectors=tuple(map(tuple, usable)), tokens_in=tokens_in, tokens_out=0, reader=READER)


def failure_of_ending(reason: str, is_strict: bool) -> Failure | None:
    """Return the failure that a finish reason means, if any. With `is_strict`, an unknown reason is one too."""
    name = re.sub(r"-|(?<=[a-z])(?=[A-Z])", "_", reason).lower().partition(":")[0]
    ending, detail = _ENDINGS.get(name), f"the finish reason '{well_formed(reason[:40])}'"
    if _BROKEN.search(name):
        return Failure(reason="error", detail=detail)
    if ending == "whole" or not (ending or (name and is_strict)):
        return None
    return Failure(reason=ending or "truncated", detail=detail)


def _ending(choice: Json, good_endings: Collection[str]) -> Ending:
    if choice.get("error"):
        fault = classify_error(None, choice)
        if fault.kind == "filtered":
            return "filtered"
        raise Fault("transient", f"the server broke off the reply with an error ({fault.message})")
    # A server that has no such field never says how a reply ended. Null says that it has not.
    reason = str(choice.get("finish_reason", "stop") or "null").lower()
    if reason in (good.lower() for good in good_endings):
        return "whole"
    # A router gives the provider's own reason beside its translation, which may be "stop" for anything.
    native = text_at(choice, "native_finish_reason") or text_at(
        choice, "provider_specific_fields", "native_finish_reason"
    )
    if _ENDINGS.get(reason) == "whole" and (native.lower() in _ENDINGS or _BROKEN.search(native.lower())):
        reason = native.lower()
    # Some servers add a detail, as in "content_filter: PROHIBITED_CONTENT".
    if _ENDINGS.get(general := reason.partition(":")[0]) in ("filtered", "truncated"):
        reason = general
    if reason in _ENDINGS:
        return _ENDINGS[reason]
    hint = "" if _BROKEN.search(reason) else "; if that is a normal ending there, list it in good_endings"
    raise Fault("transient", f"the server broke off the reply (finish reason '{reason}'{hint})")


def _cut_short(ending: Ending) -> Failure | None:
    if ending == "filtered":
        return Failure(reason="filtered", detail="the provider's content filter stopped the reply")
    return Failure(reason="truncated") if ending == "truncated" else None


def _content(message: object) -> tuple[str, str]:
    """Return a message's text, and the reasoning that the server sent separately.

    The content may be a list of chunks.
    """
    content = at(message, "content")
    said, thoughts = [], []
    for chunk in content if isinstance(content, list) else [content]:
        kind = text_at(chunk, "type")
        if "thinking" in kind or "reasoning" in kind or at(chunk, "thought") is True:
            thoughts += [_joined(at(chunk, key)) for key in ("thinking", "reasoning", "summary", "text")]
        else:
            said.append(_joined(chunk) or text_at(chunk, "refusal"))
    thought = text_at(message, "reasoning_content") or text_at(message, "reasoning") or "".join(thoughts)
    return "".join(said) or text_at(message, "refusal"), thought


def _joined(chunks: object) -> str:
    listed = chunks if isinstance(chunks, list) else [chunks]
    return "".join(chunk if isinstance(chunk, str) else text_at(chunk, "text") for chunk in listed)


def _tool_call(call: object, clean: Clean) -> ToolCall:
    arguments = at(call, "function", "arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments)
    return ToolCall(
        id=clean(text_at(call, "id")),
        name=clean(text_at(call, "function", "name")),
        arguments=clean(arguments),
        carried=_carried(call, _CALL_CARRIES, clean),
    )


def _carried(part: object, keys: tuple[str, ...], clean: Clean) -> Json:
    found = {key: value for key in keys if (value := at(part, key))}
    cleaned = parsed(clean(json.dumps(found, ensure_ascii=False)))
    return cleaned if isinstance(cleaned, dict) else {}


def _first_tokens(choice: Json, clean: Clean) -> tuple[Token, ...]:
    """Return the likeliest first tokens with their probabilities.

    The result is empty if the server sent none, or used an unknown format. Some servers send null for minus
    infinity.
    """
    tokens = []
    for candidate in items_at(choice, "logprobs", "content", 0, "top_logprobs"):
        logprob = at(candidate, "logprob")
        if isinstance(logprob, int | float) and not math.isnan(logprob):
            tokens.append(
                Token(text=clean(str(at(candidate, "token"))), probability=math.exp(min(logprob, 0)))
            )
    return tuple(tokens)
