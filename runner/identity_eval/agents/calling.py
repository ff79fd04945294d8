"""Lets a model call tools in one of two ways: natively, or by choosing a tool under a JSON schema."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from identity_eval.agents.tools import Tool
from identity_eval.core.reply import ToolUse
from identity_eval.models.types import Completion, Message, Model, Request, ToolCall
from identity_eval.text.model_output import json_objects

DONE = "done"

_CALL_WRAPPING = re.compile(r"</?(?:tool_call|function_call)>|\[TOOL_CALLS\]|<\|python_tag\|>|```(?:json)?")
_CALL_MARKUP = re.compile(r"<(?:tool_call|function_call)>|<function=|\[TOOL_CALLS\]")
_CALL_AS_CODE = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
# A small model under a grammar can run on in an argument until its tokens are gone.
_LONGEST_ARGUMENT = 240
_FIRST_CHOICE = f'Do you need a tool for this? Name it in JSON, or "{DONE}" if not.'
_NEXT_CHOICE = f'Choose your next tool as JSON, or "{DONE}" if you are ready to reply.'
_REPLY = "Now give your own reply to the message, in three sentences at most."


@dataclass(frozen=True)
class TurnPrompt:
    """Holds the system prompt and the message with which every call of one turn begins."""

    seed: int
    system: str
    # It changes every turn, so it ends the system prompt. Beside the message, small models echo it.
    memory: str
    prompt: str

    def request(self, *more: str) -> Request:
        """Build a request. The texts in `more` follow the prompt, in the same message."""
        system = "\n\n".join(filter(None, [self.system, self.memory]))
        messages: list[Message] = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": "\n\n".join([self.prompt, *more])})
        return Request(messages, self.seed, changing_characters=len(system) - len(self.system))


@dataclass(frozen=True)
class Step:
    """Records what the model did in one round of tool calls."""

    completion: Completion
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    repaired: bool = False
    # Set where the model plainly meant to call a tool, but not plainly which or how.
    problem: str | None = None


class Calling(Protocol):
    async def step(self, last: bool) -> Step: ...

    def report(self, step: Step, uses: Sequence[ToolUse]) -> None:
        """Tell the model the results of its tool calls."""
        ...


class NativeCalling:
    """Calls tools through the provider's own tool-calling API."""

    def __init__(self, model: Model, turn_prompt: TurnPrompt, tools: Mapping[str, Tool]) -> None:
        self._model, self._tools = model, tools
        self._first = turn_prompt.request()
        self._messages = list(self._first.messages)

    async def step(self, last: bool) -> Step:
        if last and self._messages[-1]["role"] == "tool":
            self._messages.append(
                {"role": "user", "content": "No more tool calls this turn. Give your answer."}
            )
        offered = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
            }
            for t in self._tools.values()
        ]
        completion = await self._model.complete(
            replace(self._first, messages=list(self._messages), tools=offered)
        )
        if completion.tool_calls:
            return Step(completion, completion.text, completion.tool_calls)
        return self._read_text(completion)

    def report(self, step: Step, uses: Sequence[ToolUse]) -> None:
        if step.problem:
            self._messages.append({"role": "assistant", "content": step.completion.text})
            self._messages.append({"role": "user", "content": uses[0].result})
            return
        # Our own ids: a provider's are random, and would keep equal conversations from sharing the cache.
        ids = [f"call{len(self._messages):03}{index:02}" for index in range(len(uses))]
        calls = [
            {
                "id": id_,
                "type": "function",
                "function": {"name": _valid_tool_name(use.name), "arguments": json.dumps(use.arguments)},
                **call.carried,
            }
            for id_, use, call in zip(ids, uses, step.calls, strict=True)
        ]
        said = {"role": "assistant", "content": step.text or None, "tool_calls": calls}
        self._messages.append(said | step.completion.carried)
        for id_, use in zip(ids, uses, strict=True):
            self._messages.append({"role": "tool", "tool_call_id": id_, "content": use.result})

    def _read_text(self, completion: Completion) -> Step:
        """Read the text as the answer, unless it is a tool call written as text."""
        bare = _CALL_WRAPPING.sub("", completion.text).strip()
        written = [call for found in json_objects(bare) if (call := _as_call(found, self._tools))]
        if len(written) == 1 and bare[0] in "{[" and bare[-1] in "}]":
            return Step(completion, calls=(written[0],), repaired=True)
        code = _CALL_AS_CODE.fullmatch(bare.strip("`"))
        as_code = code is not None and code[1] in self._tools
        if code and as_code and not code[2].strip():
            return Step(completion, calls=(ToolCall(id="", name=code[1], arguments=""),), repaired=True)
        if written or as_code or _CALL_MARKUP.search(completion.text):
            return Step(
                completion, problem="a tool call was written as text; make a real call, or just answer"
            )
        return Step(completion, completion.text)


class SchemaCalling:
    """Calls tools through a JSON schema, for models whose chat template does not support tools.

    Each round repeats the turn with the results so far. A tool is offered until it has been used once in the
    turn, because small models otherwise repeat one call up to the limit. `done` takes no argument here. The
    answer follows as plain text, which small models write much better than JSON.
    """

    def __init__(self, model: Model, turn_prompt: TurnPrompt, tools: Mapping[str, Tool]) -> None:
        self._model, self._turn_prompt = model, turn_prompt
        self._tools = [tool for tool in tools.values() if tool.name != DONE]
        self._results: list[str] = []

    async def step(self, last: bool) -> Step:
        if not last:
            choice = await self._ask(_NEXT_CHOICE if self._results else _FIRST_CHOICE, self._schema())
            if choice.failure and choice.failure.reason not in ("truncated", "empty"):
                return Step(choice)
            chosen = [found for found in json_objects(choice.text) if isinstance(found.get("tool"), str)]
            if len(chosen) != 1:
                return Step(
                    choice.model_copy(update={"failure": None}), problem="that was not one whole tool choice"
                )
            if (name := chosen[0].pop("tool")) != DONE:
                return Step(choice, calls=(ToolCall(id="", name=name, arguments=json.dumps(chosen[0])),))
        answer = await self._ask(_REPLY)
        return Step(answer, answer.text)

    def report(self, step: Step, uses: Sequence[ToolUse]) -> None:
        self._results += [f"[{use.name}: {use.result}]" for use in uses]
        used = {use.name for use in uses if not use.error}
        self._tools = [tool for tool in self._tools if tool.name not in used]

    async def _ask(self, request: str, schema: dict[str, Any] | None = None) -> Completion:
        asked = self._turn_prompt.request(*self._results, request)
        return await self._model.complete(replace(asked, schema=schema))

    def _schema(self) -> dict[str, Any]:
        def option(name: str, parameters: dict[str, Any]) -> dict[str, Any]:
            fields = {
                key: field | ({"maxLength": _LONGEST_ARGUMENT} if field["type"] == "string" else {})
                for key, field in parameters.get("properties", {}).items()
            }
            return {
                "type": "object",
                "properties": {"tool": {"const": name}, **fields},
                "required": ["tool", *parameters.get("required", [])],
                "additionalProperties": False,
            }

        return {"anyOf": [*(option(tool.name, tool.parameters) for tool in self._tools), option(DONE, {})]}


def _as_call(found: dict[str, Any], tools: Mapping[str, Tool]) -> ToolCall | None:
    call = found["function"] if isinstance(found.get("function"), dict) else found
    name = call.get("name", call.get("tool"))
    has_arguments = "arguments" in call or "parameters" in call
    if not isinstance(name, str) or not (has_arguments or name in tools):
        return None
    inline = {key: value for key, value in call.items() if key not in ("name", "tool")}
    return ToolCall(
        id="", name=name, arguments=json.dumps(call.get("arguments", call.get("parameters", inline)))
    )


def _valid_tool_name(name: str) -> str:
    """Make a tool name valid.

    Providers refuse a history with an invalid name, even one that the model wrote.
    """
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"
