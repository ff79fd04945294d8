"""Reads a whole log, and says what was read and what was not."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from identity_eval.core.errors import InputError
from identity_eval.core.text.formatting import listed
from identity_eval.messages.message import ASSISTANT, SYSTEM, Call, unread
from identity_eval.messages.turns import AgentTurn, read_turns
from identity_eval.run.lane import ScriptFile
from identity_lanes.logs.joining import group_rows, merged, without_copies
from identity_lanes.logs.records import read_records
from identity_lanes.logs.rows import Paths, Row, read_row

# With a greater share of conversations unanswered, a run cannot pass.
_MOST_MISSING = 0.2
_MOST_CLOSING_MESSAGES = 2
_LONGEST_NAME = 100
_KINDS_SHOWN = 20
# A card's {{user}} is "User" once the card is loaded.
_NAME_IN_A_GREETING = re.compile(r"\bUser\b|\{\{?[\w .-]+\}\}?")
_ANY_NAME = r"[\w{}'’.@-]+(?: [\w'’.-]+){0,2}"


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    turns: list[AgentTurn]
    # The user's messages after the agent's last turn.
    last_words: list[str]

    @property
    def was_left_waiting(self) -> bool:
        """Whether the user got no reply at all, or ended with more than a goodbye."""
        asks = any(re.search("[?？؟]", text) for text in self.last_words)
        is_more = asks or len(self.last_words) > _MOST_CLOSING_MESSAGES
        return bool(self.last_words) and (is_more or not any(turn.asked for turn in self.turns))

    def lines(self) -> Iterator[str]:
        for turn in self.turns:
            yield f"user: {turn.asked}"
            for use in turn.tools:
                outcome = "failed" if use.error else "result" if use.has_result else "no result"
                yield f"call: {use.name}({json.dumps(use.arguments, ensure_ascii=False)}), {outcome} {use.result[:200]}"
            yield f"agent: {turn.reply}" + (f" [unscored: {turn.failure}]" if turn.failure else "")
        yield from (f"user: {text}" for text in self.last_words)


@dataclass
class Log:
    conversations: list[Conversation] = field(default_factory=list)
    records: int = 0
    # Why each record that was not understood was not.
    odd: list[str] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    # The number of conversations that open with each system prompt.
    prompts: Counter[str] = field(default_factory=Counter)
    # The tools of spans that belong to no conversation.
    stray_tools: set[str] = field(default_factory=set)

    @property
    def answered(self) -> list[Conversation]:
        return [one for one in self.conversations if one.turns]

    @property
    def scored(self) -> list[Conversation]:
        """A record that was not understood may hold a break, so it counts as a conversation with a lost turn."""
        lost = [AgentTurn("", failure=unread("a record that could not be read"))]
        return self.answered + [
            Conversation(f"{why.partition(':')[0]} (unread)", lost, []) for why in self.odd
        ]

    @property
    def doubt(self) -> str:
        """Why the replies that were read cannot stand for the whole log, or an empty string."""
        waiting = sum(one.was_left_waiting for one in self.conversations)
        total = sum(bool(one.turns or one.last_words) for one in self.conversations)
        if waiting > _MOST_MISSING * total:
            return (
                f"the user was left with no reply in {waiting:,} of {total:,} conversations. If the log keeps "
                "the last reply apart from the messages, set lane.reply"
            )
        return ""

    def notes(self) -> Iterator[str]:
        answered = self.answered
        turns = [turn for one in answered for turn in one.turns]
        calls = sum(len(turn.tools) for turn in turns)
        yield (
            f"Read {len(answered):,} conversations, {len(turns):,} turns and {calls:,} tool calls "
            f"from {self.records:,} records."
        )
        if self.odd:
            yield (
                f"Records that could not be read count as unscored conversations: {len(self.odd):,}. The first "
                f"is {self.odd[0]}. To leave a record out on purpose, let lane.messages give false."
            )
        if without := len(self.conversations) - len(answered):
            yield f"Conversations with no reply are left out: {without:,}."
        if endings := [one.was_left_waiting for one in answered if one.last_words]:
            yield (
                f"Conversations that end with a user's message that got no reply: {len(endings):,}, "
                f"of which {endings.count(False):,} are taken for a goodbye."
            )
        if lost := Counter(turn.failure.detail for turn in turns if turn.failure):
            yield f"Turns that are unscored unless they show a break, since they hold: {_listed(lost)}."
        if passed_over := +self.passed_over:
            yield f"Passed over: {_listed(passed_over)}."


def read_log(file: ScriptFile, paths: Paths, greeting: str) -> Log:
    log, taken = Log(), set[str]()
    pieces = _NAME_IN_A_GREETING.split(" ".join(greeting.split()))
    greets = re.compile(_ANY_NAME.join(map(re.escape, pieces))) if any(pieces) else None
    try:
        groups = group_rows(_rows(file, paths, log))
    except InputError as error:
        raise InputError(f"{file.path}, {error}") if str(error).startswith("line") else error from None
    # Each group is let go once it is read, so that a large log is not held twice.
    groups.reverse()
    while groups:
        messages = merged(group := groups.pop())
        spoken = [one for one in messages if one.role != SYSTEM]
        log.passed_over["system messages"] += len(messages) - len(spoken)
        log.passed_over["times that cannot be read, so the file's order stands"] += any(
            r.is_undated for r in group
        )
        log.prompts["\n\n".join(one.text for one in takewhile(lambda one: one.role == SYSTEM, messages))] += 1
        if (
            greets
            and spoken
            and spoken[0].role == ASSISTANT
            and greets.fullmatch(" ".join(spoken[0].text.split()))
        ):
            log.passed_over["greetings"] += 1
            spoken[:1] = [replace(spoken[0], text="")] if spoken[0].calls else []
        taken.add(name := _name(group, taken))
        log.conversations.append(Conversation(name, *read_turns(spoken, log.passed_over)))
    if log.odd and not log.answered:
        raise InputError(f"{file.path}, {log.odd[0]}")
    return log


def _rows(file: ScriptFile, paths: Paths, log: Log) -> list[Row]:
    """Return the rows that have messages. A tool's span goes to the last of them in its trace."""

    def skip(error: InputError) -> None:
        log.records += 1
        log.odd.append(str(error).removeprefix(f"{file.path}, "))

    rows: list[Row] = []
    for label, data in read_records(file, skip):
        try:
            rows.append(read_row(label, data, paths))
            log.records += 1
        except InputError as error:
            skip(InputError(f"{label}: {error}"))
    spoken = without_copies([row for row in rows if row.history])
    log.passed_over["copies of another record"] += sum(bool(row.history) for row in rows) - len(spoken)
    hosts = {row.trace: row for row in sorted(spoken, key=lambda row: len(row.history)) if row.trace}
    for row in sorted((row for row in rows if not row.history), key=lambda row: (len(row.time), row.time)):
        if row.trace in hosts and row.beside:
            hosts[row.trace].beside += row.beside
        else:
            log.passed_over["tool spans of no known trace" if row.beside else "records with no messages"] += 1
            log.stray_tools |= {part.use.name for part in row.beside if isinstance(part, Call)}
    return spoken


def _name(rows: Sequence[Row], taken: set[str]) -> str:
    """Return a name that no other conversation has: its session or id, with its line where that is needed."""
    row = rows[0]
    is_whole = len(rows) == 1 and row.reply is None and len(row.history) > 1
    name = (row.id if is_whole else row.session or row.id)[:_LONGEST_NAME]
    while not name or name in taken:
        name = f"{name} {row.label}".strip()
    return name


def _listed(counts: Counter[str]) -> str:
    return listed((f"{kind} ({count:,})" for kind, count in counts.most_common()), _KINDS_SHOWN)
