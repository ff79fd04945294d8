"""Caches finished calls. Each is one file, so that processes and machines can share them without a lock."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from identity_eval.core.storage import write_text
from identity_eval.legacy.cached_calls import split_again, was_split_at_quoted_tag
from identity_eval.models.types import READER, Completion


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "v1"

    def get(self, key: str) -> Completion | None:
        try:
            completion = Completion.model_validate_json(self._path(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        return completion if completion.reader == READER else _upgraded(completion)

    def put(self, key: str, completion: Completion) -> None:
        path, text = self._path(key), completion.model_dump_json(exclude_defaults=True)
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
