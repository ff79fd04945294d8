"""Caches finished calls. Each is one file, so that processes and machines can share them without a lock."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from identity_eval.core.reply import Failure, Reply
from identity_eval.core.storage import write_text
from identity_eval.models.types import READER, Completion
from identity_eval.text.reasoning import without_reasoning


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "v1"

    def get(self, key: str) -> Completion | None:
        try:
            completion = Completion.model_validate_json(self._path(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        return completion if completion.reader == READER else _read_again(completion)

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


def _read_again(completion: Completion) -> Completion | None:
    """The first release split off fewer kinds of reasoning. None where it split at a tag that was only quoted."""
    if (
        completion.reasoning.endswith("`")
        and completion.text.startswith("`")
        and "```" not in completion.text
    ):
        return None
    if completion.first_tokens or not completion.text:
        return completion
    reply = without_reasoning(Reply(text=completion.text, reasoning=completion.reasoning))
    lost = None if reply.text or completion.tool_calls else reply.failure or Failure(reason="empty")
    changes = {"text": reply.text, "reasoning": reply.reasoning, "failure": completion.failure or lost}
    return completion.model_copy(update=changes)
