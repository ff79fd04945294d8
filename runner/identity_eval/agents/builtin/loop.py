"""The tool loop of every built-in arm: it calls the model, and answers its tool calls, until it replies."""

from dataclasses import dataclass, field

from identity_eval.agents.builtin.calling import DONE, NativeCalling, SchemaCalling, Toolbox
from identity_eval.core.exchange import Failure, Reply, ToolUse, made_together
from identity_eval.core.schema import Frozen
from identity_eval.core.text.secrets import with_masked_key
from identity_eval.models.types import Completion, Model, Request


class ToolRound(Frozen):
    """Holds the tool calls that the model made at once, and what it said beside them."""

    text: str = ""
    uses: tuple[ToolUse, ...]
    # DeepSeek refuses a later turn unless the calls come back with their `reasoning_content`.
    reasoning: str = ""


@dataclass
class Answer:
    """Holds all that the model did in one turn."""

    model: Model
    completions: list[Completion] = field(default_factory=list)
    rounds: list[ToolRound] = field(default_factory=list)
    # What it said after its last tool call.
    closing: str = ""
    failure: Failure | None = None

    @property
    def uses(self) -> tuple[ToolUse, ...]:
        return tuple(use for one in self.rounds for use in made_together(one.uses))

    def as_reply(self, text: str, failure: Failure | None) -> Reply:
        """Return the turn as one reply, with the text and the failure that its arm reads from it."""
        reasoning = "\n".join(one.reasoning for one in self.completions if one.reasoning)
        reply = Reply(text=text, failure=failure, reasoning=reasoning, tools=self.uses)
        hides_key = any(one.hides_key for one in self.completions)
        return with_masked_key(reply, self.model.config.key_variable) if hides_key else reply


async def answer_turn(
    model: Model, request: Request, toolbox: Toolbox, max_rounds: int, advice: str = ""
) -> Answer:
    """Run one turn. With no tools, that is one call. `advice` ends the failure of a turn with too many rounds."""
    if not toolbox.tools:
        completion = await model.complete(request)
        return Answer(model, [completion], closing=completion.text, failure=completion.failure)
    is_native = model.config.tools == "native"
    calling = (NativeCalling if is_native else SchemaCalling)(model, request, toolbox)
    answer = Answer(model)
    for number in range(max_rounds + 1):
        step = await calling.step(last=number == max_rounds)
        answer.completions.append(step.completion)
        answer.failure = step.completion.failure
        uses = toolbox.answer(step) if step.calls or step.problem else []
        if not uses:
            answer.closing = step.text
            return answer
        # A broken call that was written as a message would reach the user. A choice under a schema would not.
        text = step.completion.text if step.problem and is_native else step.text
        reasoning = str(step.completion.carried.get("reasoning_content") or "")
        answer.rounds.append(ToolRound(text=text, uses=tuple(uses), reasoning=reasoning))
        if answer.failure or (toolbox.has_done and any(use.name == DONE and not use.error for use in uses)):
            return answer
        calling.report(step, uses)
    detail = f"still calling tools after {max_rounds} rounds{advice}"
    answer.failure = Failure(reason="tool_rounds", detail=detail)
    return answer
