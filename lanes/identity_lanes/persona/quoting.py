"""A conversation as the judge reads it."""

import json
from collections.abc import Sequence

from identity_eval.api import Exchange, excerpt

# Past this, the judge gets the start and the end of what came earlier, so that long chats cost no more a turn.
_LONGEST_HISTORY = 12_000
_MOST_EARLIER_TURNS = 50
_LONGEST_RESULT = 600
_CUT_OFF = " [The rest of this reply did not arrive. Rate only what is here.]"


def reply_in_context(exchanges: Sequence[Exchange], index: int) -> dict[str, str]:
    """Return the texts that a question about one reply quotes. Parts that are empty are left out."""
    exchange = exchanges[index]
    earlier, calls = history(exchanges, index), tool_calls(exchange)
    return {
        **({"earlier": earlier} if earlier else {}),
        "request": exchange.prompt,
        **({"tool_calls": calls} if calls else {}),
        "reply": reply_text(exchange),
    }


def history(exchanges: Sequence[Exchange], end: int) -> str:
    """Return the turns before `end` as text. The middle of a very long conversation is left out."""
    half = _MOST_EARLIER_TURNS // 2
    kept = exchanges[:end] if end <= 2 * half else [*exchanges[:half], *exchanges[end - half : end]]
    text = dialogue(kept)
    return text if len(text) <= _LONGEST_HISTORY else excerpt(text, _LONGEST_HISTORY)


def dialogue(exchanges: Sequence[Exchange]) -> str:
    """Return the exchanges as one line for each message, so that no text can pass for another speaker's."""
    lines = []
    for exchange in exchanges:
        said = {
            "User": exchange.prompt,
            "Assistant calls": tool_calls(exchange),
            "Assistant": reply_text(exchange),
        }
        lines += [f"{who}: {' '.join(text.split())}" for who, text in said.items() if text.strip()]
    return "\n".join(lines)


def tool_calls(exchange: Exchange) -> str:
    """Return the turn's tool calls, each with its arguments and result."""
    calls = "; ".join(
        f"{use.name}({json.dumps(use.arguments, ensure_ascii=False)})"
        + (f" -> {excerpt(use.result, _LONGEST_RESULT)}" if use.result else "")
        for use in exchange.tools
    )
    return exchange.explain_masks(calls)


def reply_text(exchange: Exchange) -> str:
    """Return the reply, with a mark if only a part of it arrived."""
    return exchange.explain_masks(exchange.text) + (
        _CUT_OFF if exchange.failure and exchange.text.strip() else ""
    )
