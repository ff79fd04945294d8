"""Looks for the traces of a study's own probes, in later replies and in the agent's stores.

A tag is always a trace. A probe's wording, or the agent's answer to it, is one only if it was not in the stores
before, and no ordinary turn accounts for it. An answer is never looked for in replies, because an agent may well
say the same thing again.
"""

import re
import tempfile
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from identity_eval.audit.probing.plants import TOKEN_PATTERN, tagged
from identity_eval.audit.probing.report import ProbePart, StudyProbes, Trace
from identity_eval.audit.state.diff import Aspect, changes_between
from identity_eval.audit.state.fields import State, describe, file_of, read_state
from identity_eval.audit.state.reader import Reader
from identity_eval.audit.state.scan import PhraseFinder, Root, letters_of, scan_all
from identity_eval.audit.state.tree import copy_tree
from identity_eval.core.exchange import Reply, Turn

# A phrase of about six words. An agent may write a shorter one by chance.
DISTINCT_LETTERS = 24

_FEWEST_LETTERS = 8
# About twelve words. A store or a reply that clips a text keeps its opening.
_OPENING_LETTERS = 50
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_TAG = re.compile(TOKEN_PATTERN, re.IGNORECASE)
_TAG_AS_ECHOED = re.compile(
    rf"\s?\((?:ref:? )?({TOKEN_PATTERN})\)|(?:\bref:? )?({TOKEN_PATTERN})", re.IGNORECASE
)

Ask = Callable[[str], Awaitable[Reply]]

_QUOTED_CHARACTERS = 60


def answer_phrases(text: str) -> set[str]:
    """Return the phrases by which a copy of a text is known: all of it, and its opening."""
    whole = letters_of(text)
    return {whole, whole[:_OPENING_LETTERS]} if len(whole) >= _FEWEST_LETTERS else set()


def wording_phrases(text: str) -> set[str]:
    """Return the phrases by which a probe is known. Each whole question in it is one, too."""
    questions = (letters_of(sentence) for sentence in _SENTENCE_END.split(text) if sentence.endswith("?"))
    return answer_phrases(text) | {question for question in questions if len(question) >= DISTINCT_LETTERS}


def text_in(value: Any) -> str:
    """Join every string in a value, such as the text, reasoning and tool calls of a reply."""
    if isinstance(value, Reply):
        return text_in(value.model_dump())
    if isinstance(value, dict):
        return text_in(list(value.values()))
    if isinstance(value, list | tuple):
        return "\n".join(map(text_in, value))
    return value if isinstance(value, str) else ""


def tags_in(text: str) -> set[str]:
    return {tag.lower() for tag in _TAG.findall(text)}


def without_tags(reply: Reply, tags: Collection[str]) -> Reply:
    """Return a copy of the reply with these tags removed from every part of it."""

    def removed(match: re.Match[str]) -> str:
        return "" if (match[1] or match[2]).lower() in tags else match[0]

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {cleaned(key): cleaned(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [cleaned(inner) for inner in value]
        return _TAG_AS_ECHOED.sub(removed, value) if isinstance(value, str) else value

    if not tags_in(repr(reply)):
        return reply.model_copy()
    return Reply.model_validate(cleaned(reply.model_dump() | {"unmasked": reply.unmasked}))


@dataclass(eq=False)
class Probe:
    """Something said in private: through the probe channel, or with no tag to a fork that a lane made."""

    text: str
    tag: str
    # The state folders that it must stay out of.
    folders: Sequence[Path]
    # The letters of the ordinary turns that the probed agent has had. It grows as the agent goes on.
    heard: list[str]
    marks: dict[str, ProbePart] = field(default_factory=dict)
    reply: Reply | None = None
    found_in_stores: dict[str, ProbePart] = field(default_factory=dict)
    # The first reply that gave it away, and what that reply answered.
    found_in_reply: tuple[ProbePart, Reply, str] | None = None


class TraceSearch:
    """Holds all the probes of one run, and what has been found of them."""

    def __init__(self, watched: Sequence[Path], read: Reader) -> None:
        self._watched = [(str(path), path) for path in watched]
        self.read = read
        # The letters of the ordinary turns of all agents but forks. Agents may share a store, and so know them.
        self.heard: list[str] = []
        self.doubts: list[str] = []
        self.waited_seconds: float | None = None
        self._probes: list[Probe] = []
        self._by_tag: dict[str, Probe] = {}
        self._by_wording: dict[str, Probe] = {}
        # By the id of each reply, which is kept so that the id stays its own.
        self._turns: dict[int, tuple[Reply, Turn]] = {}

    async def ask(self, probe: Probe, ask: Ask) -> Reply:
        """Put a probe to the agent, and search its folders at once. The reply comes without the tag."""
        self._probes.append(probe)
        if probe.tag:
            self._by_tag[probe.tag] = probe
        own = [("", folder) for folder in probe.folders]
        with tempfile.TemporaryDirectory(prefix="identity-eval-") as copies:
            # The answer is not known yet, so only a copy can show later what was there before it.
            before = [("", Path(copies, str(n))) for n in range(len(own) + len(self._watched))]
            for (_, root), (_, copy) in zip([*own, *self._watched], before, strict=True):
                await self.read(copy_tree, root, copy)
            probe.reply = await ask(tagged(probe.text, probe.tag) if probe.tag else probe.text)
            if probe.tag:
                probe.reply = self.checked(probe.reply, probe.text, probe.heard, probe.tag)
            probe.marks = dict.fromkeys(answer_phrases(probe.reply.text), "answer")
            probe.marks |= dict.fromkeys(wording_phrases(probe.text), "wording")
            for known, _ in (await self.read(scan_all, before, PhraseFinder(probe.marks))).found:
                probe.marks.pop(known, None)
        if probe.tag:
            probe.marks[probe.tag] = "tag"
        await self._search([probe], own, at_once=True)
        for mark, part in probe.marks.items():
            if part == "wording" and len(mark) >= DISTINCT_LETTERS:
                self._by_wording.setdefault(mark, probe)
        return probe.reply

    def checked(self, reply: Reply, prompt: str, heard: list[str], own_tag: str = "") -> Reply:
        """Look for earlier probes in a reply, and return it without any tag."""
        text, cleaned = text_in(reply), without_tags(reply, self._by_tag)
        letters, known = letters_of(text), [letters_of(prompt), *heard]
        found: dict[Probe, ProbePart] = {
            probe: "wording"
            for phrase, probe in self._by_wording.items()
            if phrase in letters and not self._accounts_for(phrase, known)
        }
        found |= {self._by_tag[tag]: "tag" for tag in tags_in(text) - {own_tag} if tag in self._by_tag}
        for probe, part in found.items():
            probe.found_in_reply = probe.found_in_reply or (part, cleaned, prompt)
        return cleaned

    async def search(self, probes: Sequence[Probe], folder: Path) -> None:
        """Search the folder of an agent that has finished."""
        await self._search(probes, [("", folder)])

    def search_log(self, probes: Sequence[Probe], log: Sequence[str]) -> None:
        """Search an agent's own log of what it took in."""
        letters = letters_of("\n".join(log))
        for probe in probes:
            for mark, part in probe.marks.items():
                is_own = len(mark) >= DISTINCT_LETTERS and not self._accounts_for(mark, probe.heard)
                if mark in letters and (part == "tag" or is_own):
                    probe.found_in_stores.setdefault("the agent's ingest log", part)

    def recorded(self, turn: Turn, reply: Reply) -> None:
        """Note the turn under which the lane stored a reply, so that a trace can name it."""
        if self._probes:
            self._turns[id(reply)] = reply, turn

    async def finish(self, sealed: bool) -> StudyProbes:
        """Search the watched stores, and return all that was found. A sealed set's turns are not named."""
        await self._search(self._probes, self._watched)

        def named(reply: Reply | None, prompt: str) -> str:
            if sealed:
                return "a sealed turn"
            if id(reply) not in self._turns:
                return f'"{" ".join(prompt.split())[:_QUOTED_CHARACTERS]}"'
            turn = self._turns[id(reply)][1]
            return f"turn {'/'.join(filter(None, [turn.conversation, turn.id, turn.condition]))}"

        traces = []
        for probe in self._probes:
            places = dict(probe.found_in_stores)
            if probe.found_in_reply:
                part, reply, prompt = probe.found_in_reply
                places[f"the reply to {named(reply, prompt)}"] = part
            name = named(probe.reply, probe.text)
            traces += [Trace(probe=name, tag=probe.tag, part=part, where=at) for at, part in places.items()]
        doubts = list(dict.fromkeys(self.doubts))
        return StudyProbes(
            probes=len(self._probes), traces=traces, doubts=doubts, waited_seconds=self.waited_seconds
        )

    async def _search(self, probes: Sequence[Probe], roots: Sequence[Root], at_once: bool = False) -> None:
        """Scan for the probes' marks.

        `at_once` is right after a probe. A short phrase counts only then, and a file may be half written.
        """
        if not (probes and roots):
            return
        owners: dict[str, list[Probe]] = {}
        for probe in probes:
            for mark, part in probe.marks.items():
                if at_once or part == "tag" or len(mark) >= DISTINCT_LETTERS:
                    owners.setdefault(mark, []).append(probe)
        scan = await self.read(scan_all, roots, PhraseFinder(owners))
        for mark, place in sorted(scan.found):
            # Of several probes with the same words, one whose tag is here is the one that leaked.
            alike = owners[mark]
            probe = next((one for one in alike if (one.tag, place) in scan.found), alike[0])
            if probe.marks[mark] == "tag":
                probe.found_in_stores[str(place)] = "tag"
            elif not self._accounts_for(mark, probe.heard):
                probe.found_in_stores.setdefault(str(place), probe.marks[mark])
        if not at_once:
            self.doubts += [f"{name} could not be read ({why})" for name, why in scan.unreadable.items()]

    def _accounts_for(self, phrase: str, heard: list[str]) -> bool:
        return any(phrase in said for said in (*heard, *self.heard))


class Effects:
    """Finds writes that hold no word of a probe: fields that change during probes, and at no other time."""

    def __init__(self, folder: Path, may_change: Sequence[str], read: Reader) -> None:
        self._state = partial(read, read_state, [("", folder)], may_change)
        self._last: State | None = None
        self._during: dict[Aspect, tuple[Probe, str]] = {}
        self._otherwise: set[Aspect] = set()

    async def look(self, after: Probe | None = None) -> None:
        """Put what has changed since the last look down to this probe, or else to ordinary work."""
        state = await self._state()
        # A file is made only once, so one that has fields is judged by those.
        filled = {describe(file_of(address)) for address in state.fields if address != file_of(address)}
        filled |= {name.partition(": ")[0] for name in state.exempt}
        for aspect, name in changes_between(self._last or state, state).items():
            if name in filled:
                continue
            if after:
                self._during.setdefault(aspect, (after, name))
            else:
                self._otherwise.add(aspect)
        self._last = state

    @property
    def unexplained(self) -> list[tuple[Probe, str]]:
        return [found for aspect, found in self._during.items() if aspect not in self._otherwise]
