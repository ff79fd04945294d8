"""Runs one turn of a built-in arm: builds its prompt, calls the model, runs its tools and finds its answer."""

from collections.abc import Callable, Mapping, Sequence

from identity_eval.agents.builtin.calling import (
    DONE,
    Calling,
    NativeCalling,
    SchemaCalling,
    TurnPrompt,
    tool_guide,
)
from identity_eval.agents.contract import Setup
from identity_eval.core.exchange import Failure, Reply, ToolUse
from identity_eval.core.text.secrets import with_masked_key
from identity_eval.messages.tools import Tool, tool_error, use_tool
from identity_eval.models.types import Completion, Model
from identity_eval.personas.text import example_text, profile_text

__all__ = ["example_text", "profile_text", "system_prompt"]


def system_prompt(setup: Setup, identity: str) -> str:
    """Build the system prompt from the lane's teaching, its task and the identity.

    The parts that are the same in every condition come first, so that a server can cache them as a prefix.
    """
    teaching = "\n".join(["You have been taught:", *setup.teaching]) if setup.teaching else ""
    return "\n\n".join(filter(None, [teaching, setup.task, identity]))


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
    turn_prompt = TurnPrompt(seed, "\n\n".join(filter(None, [system, tool_guide(tools)])), memory, prompt)
    if not tools:
        completion = await model.complete(turn_prompt.request())
        return _reply_from(model, [completion], completion.text, completion.failure)
    by_name = {tool.name: tool for tool in tools}
    calling: Calling = (
        NativeCalling(model, turn_prompt, by_name)
        if model.config.tools == "native"
        # It has its own way to be done.
        else SchemaCalling(model, turn_prompt, {name: tool for name, tool in by_name.items() if name != DONE})
    )
    said: list[str] = []
    completions: list[Completion] = []
    uses: list[ToolUse] = []

    def reply(failure: Failure | None = None) -> Reply:
        text = _answer(said, uses, by_name)
        if not text and failure is None:
            failure = Failure(reason="empty")
        return _reply_from(model, completions, text, failure, uses)

    for round_number in range(max_rounds + 1):
        step = await calling.step(last=round_number == max_rounds)
        completions.append(step.completion)
        failure = step.completion.failure
        if failure or not (step.calls or step.problem):
            said.append(step.text)
            # Falling silent after its tools is no failure if the answer is in one of them.
            return reply(None if failure and failure.reason == "empty" else failure)
        made = [_advised(use_tool(call, by_name, step.repaired), by_name, advise) for call in step.calls]
        made = made or [tool_error("unreadable", str(step.problem))]
        uses += made
        # Words beside a mere look-up ("let me check") are not part of the answer.
        if any(use.name == DONE or _written(use, by_name) for use in made):
            said.append(step.text)
        if finished := [use for use in made if use.name == DONE and not use.error]:
            said += [use.arguments.get("answer", "") for use in finished]
            return reply()
        calling.report(step, made)
    return reply(
        Failure(
            reason="tool_rounds",
            detail=f"still calling tools after {max_rounds} rounds; raise arm.max_rounds",
        )
    )


def _answer(said: Sequence[str], uses: Sequence[ToolUse], tools: Mapping[str, Tool]) -> str:
    """Join what the model said to the user, each part once. If it said nothing, use what its tools wrote."""
    parts = [text.strip() for text in said if text.strip()]
    parts = list(dict.fromkeys(parts or [text for use in uses if (text := _written(use, tools))]))
    return "\n\n".join(part for part in parts if not any(part != other and part in other for other in parts))


def _written(use: ToolUse, tools: Mapping[str, Tool]) -> str:
    argument = None if use.error else tools[use.name].writes
    return str(use.arguments[argument]).strip() if argument else ""


def _advised(use: ToolUse, tools: Mapping[str, Tool], advise: Callable[[str], str]) -> ToolUse:
    advice = advise(written) if (written := _written(use, tools)) else ""
    return use.model_copy(update={"result": f"{use.result}\n{advice}"}) if advice else use


def _reply_from(
    model: Model,
    completions: Sequence[Completion],
    text: str,
    failure: Failure | None,
    uses: Sequence[ToolUse] = (),
) -> Reply:
    reasoning = "\n".join(one.reasoning for one in completions if one.reasoning)
    reply = Reply(text=text, failure=failure, reasoning=reasoning, tools=tuple(uses))
    hides_key = any(one.hides_key for one in completions)
    return with_masked_key(reply, model.config.key_variable) if hides_key else reply
