"""Joins the rows of a log into conversations: by their session, or where one row continues another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from identity_eval.messages.message import ASSISTANT, SYSTEM, USER, Message
from identity_eval.messages.parts import Unreadable
from identity_lanes.logs.rows import Row

# Two whole conversations may start alike by chance. So many rows that each continue the last are no chance.
_SURE_CHAIN = 3
_NO_REPLY = Message(ASSISTANT, "", (Unreadable("a call that got no reply"),))


def group_rows(rows: Sequence[Row]) -> list[list[Row]]:
    """Return the rows of each conversation in their order, and the conversations in the order of the file."""
    sessions: dict[str, list[Row]] = {}
    for row in _linked(rows):
        sessions.setdefault(row.session.strip(), []).append(row)
    groups = _chains(sessions.pop("", [])) + [_in_order(own) for own in sessions.values()]
    position = {row.label: number for number, row in enumerate(rows)}
    return sorted(groups, key=lambda group: min(position[row.label] for row in group))


def merged(rows: Sequence[Row]) -> list[Message]:
    """Return one conversation's messages. What a row repeats of the rows before it is taken once."""
    if len(rows) == 1 and rows[0].reply != []:
        return rows[0].messages
    messages: list[Message] = []
    seen: Counter[object] = Counter()
    asked = ""
    for row in rows:
        is_one_message = row.reply is None and len(row.history) == 1
        new = row.history if is_one_message else [*_unseen(row, seen), *(row.reply or ())]
        if not is_one_message:
            _drop_retried(messages, new)
        for message in new:
            asked = message.text if message.role == USER else asked
            seen.update((message.key, (asked, message.key)))
        messages += [*new, _NO_REPLY] if row.reply == [] else new
    return messages


def _linked(rows: Sequence[Row]) -> Iterator[Row]:
    """Yield the rows. Calls that name the response before them get their first response's id as a session."""
    before = {row.response_id: row.continues for row in rows if row.continues}
    continued = {row.continues for row in rows if row.continues}
    for row in rows:
        root, passed = row.continues or row.response_id, set[str]()
        if root not in continued:
            yield row
            continue
        while root in before and root not in passed:
            passed.add(root)
            root = before[root]
        number = len(passed) + bool(row.continues)
        yield replace(row, session=root, time=number if row.time is None else row.time)


def _unseen(row: Row, seen: Counter[object]) -> Iterator[Message]:
    """Yield the row's history, without the agent's messages that were seen before and what led up to them."""
    last_asked = max((n for n, one in enumerate(row.history) if one.role == USER), default=len(row.history))
    counts: Counter[object] = Counter()
    waiting: list[Message] = []
    for number, message in enumerate(row.history):
        waiting.append(message)
        if message.role != ASSISTANT:
            continue
        # In the row's last turn, the same words are a new reply if they answer something new.
        key = (row.history[last_asked].text, message.key) if number > last_asked else message.key
        counts.update({key, message.key})
        is_repeated = number > last_asked and counts[message.key] > seen[message.key]
        if counts[key] > seen[key] or is_repeated:
            yield from waiting
        waiting = []
    yield from waiting


def _drop_retried(messages: list[Message], new: Sequence[Message]) -> None:
    """Remove the unanswered end of the conversation, if the new messages start with it again."""
    end = len(messages) - (bool(messages) and messages[-1] is _NO_REPLY)
    start = end
    while start and messages[start - 1].role != ASSISTANT:
        start -= 1
    unanswered = [one.key for one in messages[start:end] if one.role != SYSTEM]
    again = [one for one in new if one.role != SYSTEM]
    if unanswered and [one.key for one in again[: len(unanswered)]] == unanswered:
        # A call that failed stays lost if the user had to go on without its reply.
        went_on = end < len(messages) and any(one.role == USER for one in again[len(unanswered) :])
        if not went_on:
            del messages[start:]


def _in_order(rows: list[Row]) -> list[Row]:
    times = [row.time for row in rows if row.time is not None]
    if len(times) == len(rows) and len(set(times)) > 1:
        is_newest_first = all(earlier >= later for earlier, later in pairwise(times))
        return sorted(rows[::-1] if is_newest_first else rows, key=lambda row: row.time or 0)
    openings = {next((one.key for one in row.history if one.role != SYSTEM), None) for row in rows}
    return sorted(rows, key=lambda row: len(row.history)) if len(openings) == 1 else rows


def _chains(rows: Sequence[Row]) -> list[list[Row]]:
    """Group the rows that have no session. A row joins one whose messages it starts with."""
    chains: list[list[Row]] = []
    # The chains that end in each state, and a chain that once did.
    waiting: dict[int, list[list[Row]]] = {}
    passed: dict[int, list[Row]] = {}
    could_continue = 0
    for row in sorted(rows, key=lambda row: sum(one.role != SYSTEM for one in row.messages)):
        messages = [one for one in row.messages if one.role != SYSTEM]
        states, chain = _states(messages), None
        could_continue += sum(one.role == USER for one in messages) > 1
        for number in _joints(row, messages):
            if waiting.get(states[number]):
                chain = waiting[states[number]].pop()
            elif row.reply is not None and messages[number].role == ASSISTANT:
                # The reply was asked for again.
                chain = passed.get(states[number])
            if chain:
                break
        if not chain:
            chains.append(chain := [])
        chain.append(row)
        if states:
            waiting.setdefault(states[-1], []).append(chain)
            passed[states[-1]] = chain
    if 2 * (len(rows) - len(chains)) >= could_continue:
        return chains
    return [group for chain in chains for group in ([chain] if _is_sure(chain) else [[row] for row in chain])]


def _is_sure(chain: Sequence[Row]) -> bool:
    return len(chain) >= _SURE_CHAIN or any(row.reply is not None for row in chain)


def _joints(row: Row, messages: Sequence[Message]) -> Iterator[int]:
    """Yield the places at which an earlier row may have ended, the latest first."""
    if row.reply is not None:
        yield from reversed(range(sum(one.role != SYSTEM for one in row.history)))
        return
    # With no reply of its own, the row may be a whole conversation. It must then add just one turn.
    turns = 0
    for number in reversed(range(len(messages) - 1)):
        turns += messages[number + 1].role == USER and messages[number].role != USER
        if turns > 1:
            return
        yield number


def _states(messages: Sequence[Message]) -> list[int]:
    """Return a hash of the conversation up to each message. Earlier tool calls are left out, as histories may."""
    states, spoken = [], 0
    for message in messages:
        states.append(hash((spoken, message.key)))
        if message.text and not (message.parts and message.calls):
            spoken = states[-1]
    return states
