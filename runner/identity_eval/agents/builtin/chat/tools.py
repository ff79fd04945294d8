"""Runs one turn of a chat in which the model is offered the persona's tools."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.agents.builtin.calling import Step, followed_by, tool_guide
from identity_eval.agents.builtin.chat.history import call_line, paragraphs
from identity_eval.agents.builtin.loop import Answer, answer_turn
from identity_eval.core.exchange import Reply, ToolUse
from identity_eval.messages.tools import read_call, tool_error
from identity_eval.models.types import Model, Request, ToolCall
from identity_eval.personas.tools import PersonaTool

_MAX_ROUNDS = 6


async def answer_chat(model: Model, chat: Request, offered: Sequence[PersonaTool]) -> Answer:
    """Answer the chat's latest message."""
    if offered and model.config.tools != "native":
        chat = followed_by(chat, tool_guide(offered))
    return await answer_turn(model, chat, _PersonaTools({tool.name: tool for tool in offered}), _MAX_ROUNDS)


def seen_by_user(answer: Answer) -> Reply:
    """Return the turn as one reply. Words beside a tool call are part of it, since the user sees them."""
    if not answer.rounds:
        return answer.as_reply(answer.closing, answer.failure)
    text = paragraphs(*(one.text for one in answer.rounds), answer.closing)
    spoke_earlier = text and answer.failure and answer.failure.reason == "empty"
    return answer.as_reply(text, None if spoke_earlier else answer.failure)


@dataclass(frozen=True)
class _PersonaTools:
    # It sets no length or manner, since those are the persona's to keep.
    reply_request: ClassVar[str] = "Now give your own reply to the message."
    has_done: ClassVar[bool] = False

    tools: Mapping[str, PersonaTool]

    def answer(self, step: Step) -> list[ToolUse]:
        return [_answered(call, self.tools, step.repaired) for call in step.calls] or _unreadable(
            step, self.tools
        )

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
