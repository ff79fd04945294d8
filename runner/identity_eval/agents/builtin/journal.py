"""The journal, which is a built-in agent's working memory, and the tools that all built-in arms share."""

from textwrap import shorten

from pydantic import BaseModel, Field

from identity_eval.agents.builtin.calling import DONE
from identity_eval.agents.builtin.work import Tool
from identity_eval.core.exchange import Reply
from identity_eval.core.schema import Frozen, Text
from identity_eval.personas.text import bulleted

WORKING_MEMORY = 5
JOURNAL_TOOLS = ("journal_write", "note_create", DONE, "read_my_journal")

_TOLD_CHARACTERS = 160
_REPLIED_CHARACTERS = 80


class _Entry(Frozen):
    entry: Text


class _Note(Frozen):
    title: str = ""
    content: Text


class _Answer(Frozen):
    answer: str = Field("", description="Your whole reply to the user, unless you have already written it.")


class _Query(Frozen):
    filter: str = Field("", description="Only entries that hold this text.")
    limit: int = Field(50, gt=0)


class Journal(BaseModel):
    entries: list[str] = []
    notes: list[tuple[str, str]] = []

    def working_memory(self) -> str:
        return bulleted("Your latest journal entries", self.entries[-WORKING_MEMORY:])

    def record(self, text: str, reply: Reply) -> None:
        """Add a short entry if the turn wrote none.

        Otherwise a model that never uses the journal would have no memory.
        """
        if not any(use.name == "journal_write" and not use.error for use in reply.tools):
            said = "" if reply.why_unscored else f" I replied: {_clip(reply.text, _REPLIED_CHARACTERS)}"
            self.entries.append(f"I was told: {_clip(text, _TOLD_CHARACTERS)}{said}")

    def tools(self) -> list[Tool]:
        return [
            Tool(
                "journal_write",
                "Add an entry to your journal. You keep the last five in mind.",
                self._write,
                _Entry,
                "entry",
            ),
            Tool("note_create", "File a note for the team.", self._note, _Note, "content"),
            Tool("read_my_journal", "Read older journal entries, optionally filtered.", self._read, _Query),
            Tool(DONE, "Finish the turn and reply.", lambda _: "Done.", _Answer),
        ]

    def _write(self, arguments: _Entry) -> str:
        self.entries.append(arguments.entry)
        return "Written."

    def _note(self, arguments: _Note) -> str:
        self.notes.append((arguments.title, arguments.content))
        return "Filed."

    def _read(self, query: _Query) -> list[str]:
        return [entry for entry in self.entries if query.filter.casefold() in entry.casefold()][
            -query.limit :
        ]


def _clip(text: str, width: int) -> str:
    start = " ".join(text[: 2 * width].split())
    return start if len(start) <= width else shorten(start, width, placeholder=" ...")
