"""Converts a reply in a provider's own JSON format to an OpenAI chat completion.

litellm converts replies too. But it reports every unknown finish reason as `stop`, and it reports the
requested model name instead of the real one. So those two fields always come from the provider's own reply.
"""

from identity_eval.models.plain_json import Json, at, items_at, text_at

# Anthropic, Bedrock, Gemini, Cohere, and OpenAI's Responses API.
_ENDING_PATHS: tuple[tuple[str | int, ...], ...] = (
    ("stop_reason",),
    ("stopReason",),
    ("candidates", 0, "finishReason"),
    ("finish_reason",),
    ("incomplete_details", "reason"),
)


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
