"""Joins the rows of a log into conversations: by their session, or where one row continues another."""

from collections import Counter
from collections.abc import Iterator, Sequence

from identity_eval.messages.message import ASSISTANT, SYSTEM, USER, Message, unread
from identity_lanes.logs.order import in_order
from identity_lanes.logs.rows import Row

# Two whole conversations may start alike by chance. So many rows that each continue the last are no chance.
_SURE_CHAIN = 3
_NO_REPLY = Message(ASSISTANT, "", (unread("a call that got no reply"),))


def without_copies(rows: Sequence[Row]) -> list[Row]:
    """Keep the fullest of the records that tell of one thing, as an agent's span and its model's span do."""
    kept: dict[object, Row] = {}
    marks = Counter(row.mark for row in rows)
    for row in rows:
        same: object = row.label
        if row.trace and row.reply:
            asked = next((one.text for one in reversed(row.history) if one.role == USER), "")
            same = row.trace, asked, row.reply[-1].key
        elif marks[row.mark] > 1 and (row.id or row.response_id or (row.session and row.time and row.reply)):
            same = row.mark, hash(tuple(one.key for one in row.messages))
        kept[same] = max(kept.get(same, row), row, key=lambda one: len(one.messages))
    return list(kept.values())


def group_rows(rows: Sequence[Row]) -> list[list[Row]]:
    """Return the rows of each conversation in their order, and the conversations in the order of the file."""
    _link(rows)
    sessions: dict[str, list[Row]] = {}
    for row in rows:
        sessions.setdefault(row.session, []).append(row)
    groups = _chains(sessions.pop("", [])) + in_order(list(sessions.values()), rows)
    position = {row.label: number for number, row in enumerate(rows)}
    return sorted(groups, key=lambda group: min(position[row.label] for row in group))


def merged(rows: Sequence[Row]) -> list[Message]:
    """Return one conversation's messages. What a row repeats of the rows before it is taken once."""
    messages: list[Message] = []
    seen: Counter[object] = Counter()
    asked = ""
    for row in rows:
        is_one_message = row.reply is None and len(row.history) == 1
        new = row.messages if is_one_message or not messages else [*_unseen(row, seen), *(row.reply or ())]
        if not is_one_message:
            _drop_retried(messages, new)
        for message in new if len(rows) > 1 else ():
            asked = message.text if message.role == USER else asked
            seen.update((message.key, (asked, message.key)))
        messages += new
        messages += [Message(ASSISTANT, "", row.beside)] if row.beside else []
        messages += [_NO_REPLY] if row.reply == [] else []
    return list(_once(messages))


def _once(messages: Sequence[Message]) -> Iterator[Message]:
    """Leave out a message that has the id and the content of an earlier one."""
    seen, asked = set[object](), ""
    for message in messages:
        asked = message.text if message.role == USER else asked
        # Some libraries give every reply one id, so a copy must also answer the same words.
        same = message.id and (message.id, asked, message.key, *(call.id for call in message.calls))
        if not same or same not in seen or not (message.text or message.calls):
            seen.add(same)
            yield message


def _link(rows: Sequence[Row]) -> None:
    """Give the calls that name the response before them the id of the first response as their session."""
    following: dict[str, list[Row]] = {}
    for row in rows:
        if row.continues:
            following.setdefault(row.continues, []).append(row)
    by_id = {row.response_id: row for row in rows}
    # A chain is followed from its start. What is left after that goes round in a circle.
    for root in sorted(following, key=lambda one: one in by_id and bool(by_id[one].continues)):
        start, left = by_id.get(root), [(root, 1)]
        session = (start and start.session) or root
        if start:
            start.session = session
        while left:
            response, depth = left.pop()
            for row in following.pop(response, ()):
                row.session, row.depth = row.session or session, depth
                left.append((row.response_id, depth + 1))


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
