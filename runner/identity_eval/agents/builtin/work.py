"""Runs one turn of an agent that works: its tools really run, and may hold its answer."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from pydantic import ValidationError

from identity_eval.agents.builtin.calling import DONE, Step, tool_guide
from identity_eval.agents.builtin.loop import Answer, answer_turn
from identity_eval.core.exchange import Failure, Reply, ToolUse
from identity_eval.core.schema import Frozen, explain_all
from identity_eval.messages.tools import read_arguments, tool_error
from identity_eval.models.types import Message, Model, Request, ToolCall


class NoArguments(Frozen):
    pass


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    run: Callable[[Any], object]
    arguments: type[Frozen] = NoArguments
    # For a tool that writes, the argument that holds what is written.
    writes: str | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return _parameters(self.arguments)


async def take_turn(
    model: Model,
    seed: int,
    system: str,
    prompt: str,
    tools: Sequence[Tool] = (),
    max_rounds: int = 1,
    advise: Callable[[str], str] = lambda written: "",
    memory: str = "",
) -> Reply:
    """Call the model, and run the tools that it asks for, until it gives an answer.

    `advise` gets the text that a tool writes. Its advice goes back to the model with the tool's result.
    """
    shared = "\n\n".join(filter(None, [system, tool_guide(tools)]))
    # Memory changes every turn, so it ends the system prompt. Beside the message, small models echo it.
    whole = "\n\n".join(filter(None, [shared, memory]))
    messages: list[Message] = [{"role": "system", "content": whole}] if whole else []
    messages.append({"role": "user", "content": prompt})
    request = Request(messages, seed, changing_characters=len(whole) - len(shared))
    toolbox = _WorkTools({tool.name: tool for tool in tools}, advise)
    answer = await answer_turn(model, request, toolbox, max_rounds, "; raise arm.max_rounds")
    if not tools:
        return answer.as_reply(answer.closing, answer.failure)
    text, failure = toolbox.text_of(answer), answer.failure
    # Falling silent after its tools is no failure if the answer is in one of them.
    if failure is None or failure.reason == "empty":
        failure = None if text else Failure(reason="empty")
    return answer.as_reply(text, failure)


@dataclass(frozen=True)
class _WorkTools:
    reply_request: ClassVar[str] = "Now give your own reply to the message, in three sentences at most."
    has_done: ClassVar[bool] = True

    tools: Mapping[str, Tool]
    advise: Callable[[str], str]

    def answer(self, step: Step) -> list[ToolUse]:
        if step.completion.failure:
            return []
        uses = [self._advised(_run(call, self.tools, step.repaired)) for call in step.calls]
        return uses or [tool_error("unreadable", str(step.problem))]

    def result_line(self, use: ToolUse) -> str:
        return f"[{use.name}: {use.result}]"

    def text_of(self, answer: Answer) -> str:
        """Join what the model said to the user, each part once. If it said nothing, use what its tools wrote."""
        # Words beside a mere look-up ("let me check") are not part of the answer.
        said = [
            one.text
            for one in answer.rounds
            if any(use.name == DONE or self._written(use) for use in one.uses)
        ]
        said += [use.arguments.get("answer", "") for use in answer.uses if use.name == DONE and not use.error]
        parts = [text.strip() for text in (*said, answer.closing) if text.strip()]
        parts = list(dict.fromkeys(parts or filter(None, map(self._written, answer.uses))))
        return "\n\n".join(
            part for part in parts if not any(part != other and part in other for other in parts)
        )

    def _written(self, use: ToolUse) -> str:
        argument = None if use.error else self.tools[use.name].writes
        return str(use.arguments[argument]).strip() if argument else ""

    def _advised(self, use: ToolUse) -> ToolUse:
        advice = self.advise(written) if (written := self._written(use)) else ""
        return use.model_copy(update={"result": f"{use.result}\n{advice}"}) if advice else use


def _run(call: ToolCall, tools: Mapping[str, Tool], repaired: bool) -> ToolUse:
    """Run one tool call. A mistake by the model is not raised: it goes back to the model as the result."""
    tool = tools.get(call.name)
    if tool is None:
        return tool_error(call.name, f"there is no such tool; the tools are {', '.join(tools)}")
    arguments, mended = read_arguments(call.arguments)
    if arguments is None:
        return tool_error(call.name, "the arguments must be one JSON object")
    try:
        valid = tool.arguments.model_validate({k: v for k, v in arguments.items() if v is not None})
    except ValidationError as error:
        return tool_error(call.name, explain_all(error.errors()))
    result = tool.run(valid)
    return ToolUse(
        name=call.name,
        arguments=valid.model_dump(exclude_unset=True),
        result=result if isinstance(result, str) else json.dumps(result, ensure_ascii=False),
        repaired=repaired or mended,
    )


@cache
def _parameters(arguments: type[Frozen]) -> dict[str, Any]:
    schema = arguments.model_json_schema()
    properties = {
        name: {key: value for key, value in field.items() if key != "title"}
        for name, field in schema["properties"].items()
    }
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}
