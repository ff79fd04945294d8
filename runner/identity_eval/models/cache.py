"""Caches finished calls. Each is one file, so that processes and machines can share them without a lock."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Failure, Reply
from identity_eval.core.files import write_text
from identity_eval.core.sealing import as_stored, opened
from identity_eval.core.text.reasoning import without_reasoning
from identity_eval.models.types import READER, Completion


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


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "v1"
        self.sealed = False

    def get(self, key: str) -> Completion | None:
        try:
            completion = Completion.model_validate_json(opened(self._path(key).read_bytes(), self._path(key)))
        # A call that was sealed with another passphrase is made again.
        except (FileNotFoundError, ValidationError, InputError):
            return None
        return completion if completion.reader == READER else _upgraded(completion)

    def put(self, key: str, completion: Completion) -> None:
        path, text = (
            self._path(key),
            as_stored(completion.model_dump_json(exclude_defaults=True), self.sealed),
        )
        try:
            write_text(path, text)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_text(path, text)

    def forget(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def _path(self, key: str) -> Path:
        return self._folder / f"{key[:2]}/{key}.json"


def _upgraded(completion: Completion) -> Completion | None:
    """Bring a completion that an older release cached up to date. Return None if that is not possible."""
    if was_split_at_quoted_tag(completion.text, completion.reasoning):
        return None
    if completion.first_tokens or not completion.text:
        return completion
    reply = split_again(completion.text, completion.reasoning, bool(completion.tool_calls))
    failure = completion.failure or reply.failure
    return completion.model_copy(
        update={"text": reply.text, "reasoning": reply.reasoning, "failure": failure}
    )
