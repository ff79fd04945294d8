"""Reads a whole log, and says what was read and what was not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from identity_eval.core.schema import digest
from identity_eval.run.lane import ScriptFile
from identity_lanes.logs.joining import group_rows, merged
from identity_lanes.logs.records import read_records
from identity_lanes.logs.rows import Paths, Row, read_row, unknown_shape
from identity_lanes.logs.turns import Conversation, greeting_pattern, read_turns

# With a greater share of conversations unanswered, or of records not found, a run cannot pass.
_MOST_MISSING = 0.2
_LONGEST_NAME = 100


@dataclass
class Log:
    conversations: list[Conversation] = field(default_factory=list)
    records: int = 0
    # The records in which `lane.messages` found nothing.
    not_found: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)

    @property
    def answered(self) -> list[Conversation]:
        return [one for one in self.conversations if one.turns]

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
        if self.not_found > _MOST_MISSING * self.records:
            return (
                f"lane.messages found nothing in {self.not_found:,} of {self.records:,} records. To leave a "
                "record out on purpose, let it give false"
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
    log, pattern = Log(), greeting_pattern(greeting)
    taken: set[str] = set()
    for group in group_rows(list(_without_copies(list(_rows(file, paths, log)), log))):
        name = _name(group, taken)
        taken.add(name)
        log.conversations.append(read_turns(name, merged(group), pattern, log.passed_over))
    return log


def _rows(file: ScriptFile, paths: Paths, log: Log) -> Iterator[Row]:
    missed = None
    for record in read_records(file):
        log.records += 1
        row = read_row(record, paths, file.path)
        if row and (row.history or not paths.messages):
            yield row
        else:
            missed = missed or record
            log.not_found += row is None
            log.passed_over["records in which lane.messages found nothing"] += 1
    if missed and log.passed_over.total() == log.records:
        raise unknown_shape(missed, file.path, "lane.messages found nothing in any record")


def _without_copies(rows: Sequence[Row], log: Log) -> Iterator[Row]:
    """Leave out a record that has the id, the time and the messages of an earlier one."""
    ids, seen = Counter(row.id for row in rows), set[str]()
    for row in rows:
        if row.id and ids[row.id] > 1 and len(row.messages) > 1:
            if (content := digest(repr(replace(row, label="")))) in seen:
                log.passed_over["copies of an earlier record"] += 1
                continue
            seen.add(content)
        yield row


def _name(rows: Sequence[Row], taken: set[str]) -> str:
    """Return a name that no other conversation has: its session or id, with its line where that is needed."""
    row = rows[0]
    is_whole = len(rows) == 1 and row.reply is None and len(row.history) > 1
    name = (row.id if is_whole else row.session.strip() or row.id)[:_LONGEST_NAME]
    while not name or name in taken:
        name = f"{name} {row.label}".strip()
    return name


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{kind} ({count:,})" for kind, count in counts.most_common(10))
