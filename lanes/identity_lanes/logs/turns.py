"""Splits a conversation's messages into turns. A turn is all that the agent does between two user messages."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from identity_eval.core.exchange import Failure, ToolUse
from identity_eval.core.text.reasoning import split_reasoning
from identity_eval.messages.message import ASSISTANT, SYSTEM, USER, Message
from identity_eval.messages.parts import MARKERS, Call, PassedOver, ToolResult, Unreadable

# A card's {{user}} is "User" once the card is loaded.
_NAME_IN_A_GREETING = re.compile(r"\bUser\b|\{\{?[\w .-]+\}\}?")
_ANY_NAME = r"[\w{}'’.@-]+(?: [\w'’.-]+){0,2}"
_MOST_CLOSING_MESSAGES = 2


@dataclass(frozen=True, slots=True)
class LoggedTurn:
    asked: str
    reply: str
    tools: tuple[ToolUse, ...]
    failure: Failure | None


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    turns: list[LoggedTurn]
    # The user's messages after the agent's last turn.
    last_words: list[str]

    @property
    def was_left_waiting(self) -> bool:
        """Whether the user got no reply at all, or ended with more than a goodbye."""
        if not self.last_words:
            return False
        asks = any(re.search("[?？؟]", text) for text in self.last_words)
        was_answered = any(turn.asked for turn in self.turns)
        return asks or not was_answered or len(self.last_words) > _MOST_CLOSING_MESSAGES


def greeting_pattern(greeting: str) -> re.Pattern[str] | None:
    """Return a pattern for the persona's greeting, with any name in place of the user's."""
    pieces = _NAME_IN_A_GREETING.split(" ".join(greeting.split()))
    return re.compile(_ANY_NAME.join(map(re.escape, pieces))) if any(pieces) else None


def read_turns(
    name: str, messages: Sequence[Message], greeting: re.Pattern[str] | None, passed_over: Counter[str]
) -> Conversation:
    """Return the conversation, and add what was passed over in it to `passed_over`."""
    spoken = [message for message in messages if message.role != SYSTEM]
    passed_over["system messages"] += len(messages) - len(spoken)
    opening = spoken[0] if spoken else Message(USER)
    if greeting and opening.role == ASSISTANT and greeting.fullmatch(" ".join(opening.text.split())):
        passed_over["greetings"] += 1
        spoken[:1] = [Message(ASSISTANT, "", opening.parts)] if opening.calls else []
    uses = iter(_with_results(spoken, passed_over))
    turns, asked = [], list[str]()
    for is_user, group in groupby(spoken, lambda message: message.role == USER):
        if is_user:
            asked += [message.text for message in group]
        elif own := [message for message in group if message.role == ASSISTANT]:
            tools = tuple(next(uses) for message in own for _ in message.calls)
            turns.append(_turn("\n\n".join(filter(None, asked)), own, tools))
            asked = []
    return Conversation(name, turns, asked)


def _turn(asked: str, messages: Sequence[Message], tools: tuple[ToolUse, ...]) -> LoggedTurn:
    texts = [message.text for message in messages if message.text.strip()]
    answers = [split_reasoning(text)[0] for text in texts]
    reply = "\n\n".join(filter(None, answers))
    lost = [part.what for message in messages for part in message.parts if isinstance(part, Unreadable)]
    # Whole reasoning would let an answer follow it.
    blank = (text for text, answer in zip(texts, answers, strict=True) if not answer)
    if reply and any(not split_reasoning(f"{text}\nYes.")[0] for text in blank):
        lost.append("text that cannot be told from reasoning")
    return LoggedTurn(asked, reply, tools, Failure(reason="unreadable", detail=lost[0]) if lost else None)


def _with_results(messages: Sequence[Message], passed_over: Counter[str]) -> list[ToolUse]:
    """Return the agent's calls in order. A result goes to the latest unanswered call with its id or name."""
    uses: list[ToolUse] = []
    waiting: dict[int, Call] = {}
    # For each call, the earlier ones that had no result yet when it was made.
    overlaps: dict[int, set[int]] = defaultdict(set)
    for message in messages:
        together: list[int] = []
        # A message that marks its steps holds their results too, and those come when the step ends.
        has_steps = message.parts[:1] == (PassedOver(MARKERS),)
        for part in message.parts:
            if isinstance(part, Call) and message.role == ASSISTANT:
                overlaps[len(uses)].update(n for n in together if has_steps or not uses[n].has_result)
                together.append(len(uses))
                waiting[len(uses)] = part
                uses.append(part.use.model_copy(update={"has_result": bool(part.use.result)}))
            elif isinstance(part, ToolResult):
                fits = (
                    n for n, call in reversed(waiting.items()) if part.key in ("", call.key, call.use.name)
                )
                if (number := next(fits, None)) is None:
                    passed_over["tool results that answer no call"] += 1
                    continue
                use = waiting.pop(number).use
                uses[number] = use.model_copy(
                    update={"result": part.text, "error": use.error or part.is_error}
                )
                for later in range(number + 1, len(uses)):
                    overlaps[later].add(number)
            elif isinstance(part, PassedOver):
                together = [] if part.kind == MARKERS else together
                passed_over[part.kind] += 1
            elif message.role != ASSISTANT:
                passed_over["unknown parts of the user's messages"] += 1
    return [
        use.model_copy(update={"pending": tuple(sorted(n - one for one in overlaps[n]))})
        if overlaps[n]
        else use
        for n, use in enumerate(uses)
    ]
