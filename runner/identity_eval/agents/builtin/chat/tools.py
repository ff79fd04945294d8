"""Runs one turn of a chat in which the model is offered the persona's tools."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from identity_eval.agents.builtin.calling import Calling, NativeCalling, SchemaCalling, Step, tool_guide
from identity_eval.agents.builtin.chat.history import ToolRound, call_line, paragraphs
from identity_eval.core.exchange import Failure, Reply, ToolUse
from identity_eval.messages.tools import read_call, tool_error
from identity_eval.models.types import Completion, Model, Request, ToolCall
from identity_eval.personas.tools import PersonaTool

MAX_ROUNDS = 6


@dataclass
class Answer:
    """Holds all that the model did in one turn."""

    completions: list[Completion] = field(default_factory=list)
    rounds: list[ToolRound] = field(default_factory=list)
    # What it said after its last tool call.
    closing: str = ""
    failure: Failure | None = None

    @property
    def reply(self) -> Reply:
        """The turn as one reply. Words beside a tool call are part of it, since the user sees them."""
        text = paragraphs(*(one.text for one in self.rounds), self.closing) if self.rounds else self.closing
        spoke_earlier = text and self.rounds and self.failure and self.failure.reason == "empty"
        return Reply(
            text=text,
            failure=None if spoke_earlier else self.failure,
            reasoning="\n".join(one.reasoning for one in self.completions if one.reasoning),
            tools=tuple(use for one in self.rounds for use in one.uses),
        )


async def answer_turn(model: Model, request: Request, offered: Sequence[PersonaTool]) -> Answer:
    """Call the model, and answer its tool calls, until it replies. With no tools, that is one call."""
    if not offered:
        completion = await model.complete(request)
        return Answer([completion], closing=completion.text, failure=completion.failure)
    tools = {tool.name: tool for tool in offered}
    calling: Calling = (
        NativeCalling(model, _ChatPrompt(request), tools)
        if model.config.tools == "native"
        else _ChatSchemaCalling(model, _ChatPrompt(request, tool_guide(offered)), tools)
    )
    answer = Answer()
    for number in range(MAX_ROUNDS + 1):
        step = await calling.step(last=number == MAX_ROUNDS)
        answer.completions.append(step.completion)
        answer.failure = step.completion.failure
        if not (step.calls or step.problem):
            answer.closing = step.text
            return answer
        uses = [_answered(call, tools, step.repaired) for call in step.calls] or _unreadable(step, tools)
        # A broken call that was written as a message would reach the user. A choice under a schema would not.
        is_shown = step.problem and isinstance(calling, NativeCalling)
        answer.rounds.append(
            ToolRound(text=step.completion.text if is_shown else step.text, uses=tuple(uses))
        )
        if answer.failure:
            return answer
        calling.report(step, uses)
    answer.failure = Failure(reason="tool_rounds", detail=f"still calling tools after {MAX_ROUNDS} rounds")
    return answer


@dataclass(frozen=True)
class _ChatPrompt:
    """Holds the chat up to the user's latest message. `guide` and any further texts go at that message's end."""

    chat: Request
    guide: str = ""

    def request(self, *more: str) -> Request:
        if not more:
            return self.chat
        *earlier, latest = self.chat.messages
        content = paragraphs(latest["content"], self.guide, *more)
        return replace(self.chat, messages=[*earlier, latest | {"content": content}])


class _ChatSchemaCalling(SchemaCalling):
    # It sets no length or manner, since those are the persona's to keep.
    reply_request = "Now give your own reply to the message."

    def result_line(self, use: ToolUse) -> str:
        return call_line(use)


def _answered(call: ToolCall, tools: Mapping[str, PersonaTool], repaired: bool) -> ToolUse:
    """Record a call with its result. It is not checked against `parameters`: the traits do the checking."""
    use = read_call(call.name, call.arguments)
    if call.name not in tools:
        unknown = tool_error(use.name, f"there is no such tool; the tools are {', '.join(tools)}")
        return unknown.model_copy(update={"arguments": use.arguments})
    if use.error:
        return use
    return use.model_copy(update={"result": tools[call.name].result, "repaired": repaired or use.repaired})


def _unreadable(step: Step, tools: Mapping[str, PersonaTool]) -> list[ToolUse]:
    """Record a broken call under each tool that it names, so that a trait of that tool is not counted as kept."""
    words = set(re.findall(r"[A-Za-z0-9_-]+", step.completion.text))
    named = [name for name in tools if name in words]
    return [tool_error(name, str(step.problem)) for name in named or ["unreadable"]]
