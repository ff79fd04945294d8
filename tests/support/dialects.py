"""Replies for the fake server in each provider's own format."""

from tests.support.fake_server import Raw


def anthropic(*blocks, stop="end_turn", **usage):
    """A block may be given as its text."""
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    body = {"id": "m", "type": "message", "role": "assistant", "model": "claude-served", "content": content}
    return Raw(body | {"stop_reason": stop, "usage": {"input_tokens": 50, "output_tokens": 5} | usage})


def ollama(text, **fields):
    body = {"model": "llama-served", "message": {"role": "assistant", "content": text}, "done": True}
    return Raw(body | {"done_reason": "stop", "prompt_eval_count": 50, "eval_count": 5} | fields)


def gemini(*parts, finish="STOP", **usage):
    content = {"role": "model", "parts": [{"text": p} if isinstance(p, str) else p for p in parts]}
    counts = {"promptTokenCount": 50, "candidatesTokenCount": 5, "totalTokenCount": 55} | usage
    candidate = {"content": content, "finishReason": finish}
    return Raw({"candidates": [candidate], "usageMetadata": counts, "modelVersion": "gemini-served"})


def responses_api(text, status="completed", **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": "m", "status": "completed", "role": "assistant", "content": content}
    body = {"id": "r", "object": "response", "created_at": 0, "model": "gpt-served", "status": status}
    usage = {"input_tokens": 50, "output_tokens": 5, "total_tokens": 55}
    return Raw(body | {"output": [message], "usage": usage} | fields)
