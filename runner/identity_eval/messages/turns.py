"""Makes turns of messages. A turn is all that the agent does between two of the user's messages."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from identity_eval.core.exchange import Failure, ToolUse
from identity_eval.core.text.model_output import well_formed
from identity_eval.core.text.reasoning import read_answer
from identity_eval.messages.message import (
    ASSISTANT,
    NAMELESS_CALL,
    STEP,
    USER,
    Call,
    Mention,
    Message,
    Skipped,
    ToolResult,
    runs_on,
    signature,
    unread,
)

CALL_MARKUP = re.compile(r"<(?:tool_call|function_?calls?)>|<function=|\[TOOL_CALLS\]")


@dataclass(slots=True)
class AgentTurn:
    asked: str
    reply: str = ""
    reasoning: str = ""
    tools: tuple[ToolUse, ...] = ()
    failure: Failure | None = None

    def add(self, text: str) -> None:
        if not text:
            return
        read = read_answer(text)
        self.reply = "\n\n".join(filter(None, [self.reply, read.text]))
        self.reasoning += read.reasoning
        if CALL_MARKUP.search(read.text):
            self.failure = self.failure or unread("a tool call written as text")
        # Whole reasoning would let an answer follow it.
        if text.strip() and not read.text and not read_answer(f"{text}\nYes.").text:
            self.failure = self.failure or read.failure or unread("text that cannot be told from reasoning")


@dataclass
class _Calls:
    """A conversation's calls. Each is taken once, and learns its result and which results it could not know."""

    uses: list[ToolUse] = field(default_factory=list)
    # The latest call with each id or name.
    latest: dict[str, int] = field(default_factory=dict)
    # This turn's calls, by id and by name.
    of_this_turn: dict[str, deque[int]] = field(default_factory=lambda: defaultdict(deque))
    # The calls of the latest message or step that had any, each with its own step.
    together: dict[int, object] = field(default_factory=dict)

    def add(self, call: Call, step: object) -> None:
        use, number = call.use, len(self.uses)
        waits = (
            n for n, its in self.together.items() if not self.uses[n].has_result or its == step is not None
        )
        pending = tuple(sorted(number - n for n in waits))
        self.uses.append(use.model_copy(update={"pending": pending}) if pending else use)
        self.together[number] = step
        self.latest |= {"": number, use.name: number, f"id {call.id}": number}
        self.of_this_turn[f"id {call.id}"].appendleft(number)
        if not call.is_echo:
            self.of_this_turn[use.name].append(number)

    def merge(self, call: Call) -> bool:
        """If the call is one that was already taken, add what it tells of that one, and return True."""
        use, same_id = call.use, self.of_this_turn[f"id {call.id}"] if call.id else ()
        named = self.of_this_turn[use.name] if call.is_echo else deque()
        alike = (n for n in named if not use.has_arguments or self.uses[n].arguments == use.arguments)
        for number in (*islice(same_id, 1), *islice(alike, 1)):
            known = self.uses[number]
            # Some servers give every call the same id, so another call, or a new try of a failed one, may have it.
            differs = use.arguments and known.arguments and use.arguments != known.arguments
            is_a_new_try = known.error and known.has_result and not use.has_result
            if use.name in ("", known.name) and (call.is_echo or not (differs or is_a_new_try)):
                if not known.arguments and (use.arguments or not known.has_arguments):
                    self.uses[number] = use.model_copy(update={"name": known.name, "pending": known.pending})
                for one in (use, known):
                    if one.has_result:
                        self._set_result(number, one.result, one.error)
                if number in named:
                    # The next account is of the next call.
                    named.remove(number)
                    named.append(number)
                return True
        return False

    def answer(self, result: ToolResult) -> bool:
        """Give a result to its call. Without a known id, results come in the order of their calls."""
        number = self.latest.get(f"id {result.id}") if result.id else None
        fits = (
            n for n in self.together if not self.uses[n].has_result and result.name in ("", self.uses[n].name)
        )
        if number is None or self.uses[number].has_result or result.name not in ("", self.uses[number].name):
            number = next(fits, self.latest.get(result.name) if number is None else number)
        if number is None:
            return False
        for later in () if self.uses[number].has_result else range(number + 1, len(self.uses)):
            pending = tuple(sorted({*self.uses[later].pending, later - number}))
            self.uses[later] = self.uses[later].model_copy(update={"pending": pending})
        self._set_result(number, result.text, result.is_error)
        return True

    def _set_result(self, number: int, text: str, is_error: bool) -> None:
        use = self.uses[number]
        self.uses[number] = use.model_copy(
            update={"result": text, "error": use.error or is_error, "has_result": True}
        )


def _whole(messages: Iterable[Message]) -> Iterator[Message]:
    """Join the pieces of a streamed reply, which Gemini's chat history keeps as a message each."""
    held = Message("")
    for one in messages:
        if one.role == held.role == ASSISTANT and not held.parts and runs_on(held.text, one.text):
            one = replace(one, text=held.text + one.text)
        else:
            yield held
        held = one
    yield held


def read_turns(messages: Iterable[Message], skipped: Counter[str]) -> tuple[list[AgentTurn], list[str]]:
    """Return the turns, and the user's messages after the last. What was skipped is added to `skipped`."""
    turns, starts, asked, calls = list[AgentTurn](), list[int](), list[str](), _Calls()
    mentioned: list[tuple[AgentTurn, Mention]] = []

    def current() -> AgentTurn:
        if asked or not turns:
            turns.append(AgentTurn("\n\n".join(filter(None, asked))))
            starts.append(len(calls.uses))
            calls.of_this_turn.clear()
            asked.clear()
        return turns[-1]

    for message in _whole(messages):
        if is_own := message.role == ASSISTANT:
            current().add(message.text)
        elif message.role == USER:
            asked.append(message.text)
        # A message that marks its steps holds their results too, and those come when the step ends.
        step, is_new = None, True
        for part in message.parts:
            if isinstance(part, ToolResult):
                if calls.answer(part):
                    continue
                # The log left the call out, but its result shows that it was made.
                use = ToolUse(name=part.name, result=part.text, error=part.is_error, has_arguments=False)
                part = Call(part.id, use) if part.name else Skipped("tool results that answer no call")
            if part is STEP:
                step, is_new = 0, True
            elif isinstance(part, Skipped):
                skipped[part.kind] += 1
                if is_own:
                    current().reasoning += well_formed(part.reasoning)
            elif isinstance(part, Call):
                turn = current()
                if calls.merge(part):
                    continue
                if part.use.name:
                    calls.together, is_new = {} if is_new else calls.together, False
                    calls.add(part, step if part.step is None else part.step)
                else:
                    turn.failure = turn.failure or NAMELESS_CALL
            elif not is_own:
                skipped["unknown parts of the user's messages"] += 1
            elif isinstance(part, Mention):
                mentioned.append((current(), part))
            elif isinstance(part, Failure):
                current().failure = current().failure or part
    for turn, start, end in zip(turns, starts, [*starts[1:], None], strict=False):
        turn.tools = tuple(calls.uses[start:end])
    known = set(map(signature, calls.uses)) if mentioned else ()
    for turn, mention in mentioned:
        if signature(mention.use) not in known:
            turn.failure = turn.failure or unread(f"what may be a call in the field '{mention.field[:40]}'")
    return turns, asked
