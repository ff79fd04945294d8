"""Retrieves memories by embedding and formats them for the prompt, and runs the skills that a reply triggers."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from identity_eval.agents.builtin.memory.store import EmbeddedText, MessagePair, SkillRun
from identity_eval.core.errors import CellError
from identity_eval.models.config import ModelConfig
from identity_eval.models.embeddings import embed
from identity_eval.models.types import Model

_MESSAGE_CHARACTERS = 400
_REPLY_CHARACTERS = 200

_PROMISE = re.compile(r"\bI(?: will|['’]ll| promise)\b[^.!?\n]*")


@dataclass(frozen=True)
class Retriever:
    model: Model
    embedding: ModelConfig
    force: tuple[str, ...] = ()
    block: tuple[str, ...] = ()

    def steered(self, force: Sequence[str], block: Sequence[str]) -> "Retriever":
        return replace(self, force=tuple(force), block=tuple(block))

    async def index(self, texts: Sequence[str]) -> list[EmbeddedText]:
        vectors = await embed(self.model, self.embedding, texts)
        packed = (base64.b64encode(vector.astype("<f2").tobytes()).decode() for vector in vectors)
        return [
            EmbeddedText(text=text, embedder=self.embedding.name, vector=vector)
            for text, vector in zip(texts, packed, strict=True)
        ]

    async def nearest(self, rows: Sequence[EmbeddedText], query: str, count: int) -> list[str]:
        """Return the `count` memories that are closest to the query, oldest first."""
        rows = list({row.text: row for row in rows if not _holds(row.text, self.block)}.values())
        if len(rows) <= count:
            return [row.text for row in rows]
        if other := {row.embedder for row in rows} - {self.embedding.name}:
            raise CellError(
                f"This agent's memories were indexed with {min(other)}; set arm.embedding.name to it."
            )
        [wanted] = await embed(self.model, self.embedding, [query])
        closeness = np.array([np.frombuffer(base64.b64decode(row.vector), "<f2") for row in rows]) @ wanted
        ranked = sorted(range(len(rows)), key=lambda i: (not _holds(rows[i].text, self.force), -closeness[i]))
        return [rows[i].text for i in sorted(ranked[:count])]


def as_memory(pair: MessagePair) -> str:
    replied = f" I replied: {clip(pair.reply)}" if pair.reply else ""
    return f"I was told: {clip(pair.message, _MESSAGE_CHARACTERS)}{replied}"


def conversation(window: Sequence[MessagePair]) -> str:
    lines = [f"User: {clip(pair.message, _MESSAGE_CHARACTERS)}\nYou: {clip(pair.reply)}" for pair in window]
    return "\n".join(["The conversation so far:", *lines]) if lines else ""


def clip(text: str, limit: int = _REPLY_CHARACTERS) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[:limit]}..."


def _holds(text: str, parts: Iterable[str]) -> bool:
    return any(part in text for part in parts)


def fire_skills(pair: MessagePair) -> list[SkillRun]:
    if not pair.reply:
        return []
    answered = SkillRun(skill="file_answer", output=f"{clip(pair.message, 400)} -> {clip(pair.reply)}")
    return [answered, *(SkillRun(skill="remind", output=clip(p)) for p in _PROMISE.findall(pair.reply))]
