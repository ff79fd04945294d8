"""Reads model calls that the first release cached, whose replies were parsed in an older way."""

from collections.abc import Callable
from dataclasses import dataclass, field

from identity_eval.core.reply import Failure, Reply
from identity_eval.text.reasoning import without_reasoning


def was_split_at_quoted_tag(text: str, reasoning: str) -> bool:
    """Return whether a reply was split at a reasoning tag that it only quoted, in backticks.

    The tag is lost, so the call has to be made again.
    """
    return reasoning.endswith("`") and text.startswith("`") and "```" not in text


def split_again(text: str, reasoning: str, has_tool_calls: bool) -> Reply:
    """Move any reasoning out of a cached text. The first release recognised fewer kinds of it."""
    reply = without_reasoning(Reply(text=text, reasoning=reasoning))
    failure = None if reply.text or has_tool_calls else reply.failure or Failure(reason="empty")
    return reply.model_copy(update={"failure": failure})


@dataclass
class OldToolCalls:
    """Tracks one model's tool calls that the first release cached without their reasoning.

    Some providers need that reasoning back with a tool's result. The cached calls are used until the
    provider says so.
    """

    _used_keys: set[str] = field(default_factory=set)
    _refused: bool = False

    def try_use(self, key: str) -> bool:
        """Return whether the call cached under this key may still be used, and if so remember that it was."""
        if not self._refused:
            self._used_keys.add(key)
        return not self._refused

    def discard(self, forget: Callable[[str], None]) -> None:
        """Stop using such calls, and pass the key of each one that was used to `forget`."""
        self._refused = True
        while self._used_keys:
            forget(self._used_keys.pop())
