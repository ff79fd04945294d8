"""Lets a model call tools in one of two ways: natively, or by choosing a tool under a JSON schema."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

from identity_eval.core.exchange import ToolUse
from identity_eval.core.text.model_output import json_objects
from identity_eval.messages.turns import CALL_MARKUP
from identity_eval.models.plain_json import text_at
from identity_eval.models.types import Completion, Message, Model, Request, ToolCall
from identity_eval.personas.text import bulleted

DONE = "done"

_CALL_WRAPPING = re.compile(r"</?(?:tool_call|function_call)>|\[TOOL_CALLS\]|<\|python_tag\|>|```(?:json)?")
_CALL_AS_CODE = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
# A small model under a grammar can run on in an argument until its tokens are gone.
_LONGEST_ARGUMENT = 240
_FIRST_CHOICE = 'Do you need a tool for this? Name it in JSON, or "{done}" if not.'
_NEXT_CHOICE = 'Choose your next tool as JSON, or "{done}" if you are ready to reply.'


class Offered(Protocol):
    """What a model is told about a tool."""

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def parameters(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Step:
    """Records what the model did in one round of tool calls."""

    completion: Completion
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    repaired: bool = False
    # Set where the model plainly meant to call a tool, but not plainly which or how.
    problem: str | None = None


class Toolbox(Protocol):
    """The tools of one turn, and all that differs between the arms that offer them."""

    # How a model without native tools is asked for its reply.
    reply_request: ClassVar[str]
    # Whether `done` is a tool that ends the turn. A persona's own tool may have that name too.
    has_done: ClassVar[bool]

    @property
    def tools(self) -> Mapping[str, Offered]: ...

    def answer(self, step: Step) -> list[ToolUse]:
        """Answer a step's calls, or record its problem. With no use, the step is the turn's last."""
        ...

    def result_line(self, use: ToolUse) -> str:
        """Return the text that tells a model without native tools one call's result."""
        ...


class NativeCalling:
    """Calls tools through the provider's own tool-calling API."""

    def __init__(self, model: Model, first: Request, toolbox: Toolbox) -> None:
        self._model, self._first, self._tools = model, first, toolbox.tools
        self._messages = list(first.messages)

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
        """Tell the model the results of its tool calls."""
        if step.problem:
            self._messages.append({"role": "assistant", "content": step.completion.text})
            self._messages.append({"role": "user", "content": uses[0].result})
            return
        self._messages += round_messages(
            len(self._messages), step.text, uses, step.completion.carried, step.calls
        )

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
        if written or as_code or CALL_MARKUP.search(completion.text):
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

    def __init__(self, model: Model, first: Request, toolbox: Toolbox) -> None:
        self._model, self._first, self._toolbox = model, first, toolbox
        self._tools = [
            tool for tool in toolbox.tools.values() if not (toolbox.has_done and tool.name == DONE)
        ]
        # A persona's own tools and arguments may have these names.
        self._done = _unused(DONE, [tool.name for tool in self._tools])
        self._key = _unused("tool", {key for t in self._tools for key in t.parameters.get("properties", ())})
        self._results: list[str] = []

    async def step(self, last: bool) -> Step:
        if not last:
            question = _NEXT_CHOICE if self._results else _FIRST_CHOICE
            choice = await self._ask(question.format(done=self._done), self._schema())
            if choice.failure and choice.failure.reason not in ("truncated", "empty"):
                return Step(choice)
            chosen = [found for found in json_objects(choice.text) if isinstance(found.get(self._key), str)]
            if len(chosen) != 1:
                return Step(
                    choice.model_copy(update={"failure": None}), problem="that was not one whole tool choice"
                )
            if (name := chosen[0].pop(self._key)) != self._done:
                return Step(choice, calls=(ToolCall(id="", name=name, arguments=json.dumps(chosen[0])),))
        answer = await self._ask(self._toolbox.reply_request)
        return Step(answer, answer.text)

    def report(self, step: Step, uses: Sequence[ToolUse]) -> None:
        self._results += map(self._toolbox.result_line, uses)
        used = {use.name for use in uses if not use.error}
        self._tools = [tool for tool in self._tools if tool.name not in used]

    async def _ask(self, request: str, schema: dict[str, Any] | None = None) -> Completion:
        asked = followed_by(self._first, *self._results, request)
        return await self._model.complete(replace(asked, schema=schema))

    def _schema(self) -> dict[str, Any]:
        def option(name: str, parameters: dict[str, Any]) -> dict[str, Any]:
            fields = {key: _bounded(field) for key, field in parameters.get("properties", {}).items()}
            return {
                "type": "object",
                "properties": {self._key: {"const": name}, **fields},
                "required": [self._key, *parameters.get("required", [])],
                "additionalProperties": False,
            }

        options = [*(option(tool.name, tool.parameters) for tool in self._tools), option(self._done, {})]
        shared = {key: part for t in self._tools for key, part in t.parameters.get("$defs", {}).items()}
        return {"anyOf": options} | ({"$defs": shared} if shared else {})


def tool_guide(tools: Sequence[Offered]) -> str:
    """Return a list of the tools for a prompt."""
    return bulleted("Your tools", (f"{tool.name}: {tool.description}" for tool in tools))


def followed_by(request: Request, *texts: str) -> Request:
    """Return the request with these texts at the end of its last message."""
    *earlier, latest = request.messages
    return replace(
        request, messages=[*earlier, latest | {"content": "\n\n".join([latest["content"], *texts])}]
    )


def round_messages(
    position: int, text: str, uses: Sequence[ToolUse], carried: Message, made: Sequence[ToolCall] = ()
) -> list[Message]:
    """Return one round of native calls and their results, as the messages from `position` on in a chat.

    `carried`, and the calls as they were `made`, hold what the provider needs back.
    """
    # Our own ids: a provider's are random, and would keep equal conversations from sharing the cache.
    ids = [f"call{position:03}{index:02}" for index in range(len(uses))]
    calls = [
        {
            "id": ids[index],
            "type": "function",
            "function": {"name": _valid_tool_name(use.name), "arguments": json.dumps(use.arguments)},
            **(made[index].carried if made else {}),
        }
        for index, use in enumerate(uses)
    ]
    said = {"role": "assistant", "content": text or None, "tool_calls": calls}
    results = [
        {"role": "tool", "tool_call_id": id_, "content": use.result}
        for id_, use in zip(ids, uses, strict=True)
    ]
    if isinstance(details := carried.get("reasoning_details"), list):
        # OpenRouter finds a call's signature by the call's id.
        ours = {call.id: {"id": id_} for call, id_ in zip(made, ids, strict=False) if call.id}
        renamed = [one | ours[key] if (key := text_at(one, "id")) in ours else one for one in details]
        carried = carried | {"reasoning_details": renamed}
    return [said | carried, *results]


def _bounded(field: Any) -> Any:
    """Limit the length of an argument that is text, unless its schema does."""
    is_text = isinstance(field, dict) and field.get("type") == "string"
    return field | {"maxLength": field.get("maxLength", _LONGEST_ARGUMENT)} if is_text else field


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _as_call(found: dict[str, Any], tools: Mapping[str, Offered]) -> ToolCall | None:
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
