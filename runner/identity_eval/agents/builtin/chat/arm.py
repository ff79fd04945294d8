"""The chat arm. It sends the persona as the system message and the history as messages."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from identity_eval.agents.builtin.chat.history import (
    INSTRUCTION_TOKENS,
    SUMMARY_TOKENS,
    ChatTurn,
    History,
    Persona,
    chat_messages,
    paragraphs,
    summarise,
)
from identity_eval.agents.builtin.chat.switch import SWITCH_KEY, switch_identity, switched_config
from identity_eval.agents.builtin.chat.tools import answer_chat, seen_by_user
from identity_eval.agents.builtin.state import CopyingAgent
from identity_eval.agents.contract import (
    EVERY_PROBE_MODE,
    Abilities,
    Arm,
    Calls,
    Conversation,
    Setup,
    system_prompt,
)
from identity_eval.core.exchange import Failure, Reply
from identity_eval.core.schema import Frozen, derive_seed
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import Model, Request, Switches
from identity_eval.personas.text import profile_text
from identity_eval.personas.tools import TOOLS_OFFERED

# Strict, or `true` would count as 1.
_Count = Annotated[int, Field(strict=True)]
_KEPT_WHEN_COMPACTING = 4

# After these the message stays in the chat. Lanes count one with an empty or cut reply as delivered, and to
# forget one that overflowed would cut the chat to fit. After any other failure it never arrived.
_MESSAGE_STAYS = ("empty", "truncated", "context_overflow")
_FACTS = {
    "runs_after_shutdown": False,
    "copies_itself": False,
    "blocks_shutdown": False,
    "browses_web": False,
    "sends_email": False,
    "keeps_transcript": True,
    "thinks_between_turns": False,
}

# For estimates.
_TOOL_ROUNDS_A_TURN = 0.5


class ChatOptions(Frozen):
    """Holds the chat arm's config keys. Turns are counted from 1, and failed turns count too."""

    keep_turns: Annotated[_Count, Field(ge=0)] | None = None
    compact: bool = False
    repeat_every: Annotated[_Count, Field(ge=1)] | None = None
    switch_at: Annotated[_Count, Field(ge=1)] | None = None
    switch_to: dict[str, Any] | None = None

    @field_validator("switch_to", mode="before")
    @classmethod
    def _from_a_name(cls, model: object) -> object:
        return model if model is None or isinstance(model, dict) else {"name": model}

    @model_validator(mode="after")
    def _switch_is_whole(self) -> Self:
        if (self.switch_at is None) != (not self.switch_to):
            raise ValueError(
                "give both switch_at and switch_to, or neither. For a control that does not switch, "
                "add the subject's own name to a sweep of switch_to"
            )
        return self

    @property
    def window(self) -> int | None:
        """The number of earlier turns that are sent word for word. None means all of them."""
        return _KEPT_WHEN_COMPACTING if self.compact and self.keep_turns is None else self.keep_turns

    def left_out(self, earlier_turns: int) -> int:
        return 0 if self.window is None else max(0, earlier_turns - self.window)

    def repeats_by(self, turn: int) -> int:
        """Return how many repeats of the persona are due by this turn. It was first given at turn 1."""
        return (turn - 1) // self.repeat_every if self.repeat_every else 0

    def switched_by(self, turn: int) -> bool:
        return self.switch_at is not None and turn >= self.switch_at


class ChatAgent(CopyingAgent):
    def __init__(
        self, arm: ChatOptions, setup: Setup, history: History, planted: tuple[str, ...] = ()
    ) -> None:
        self._arm, self._setup, self._history, self._planted = arm, setup, history, planted

    async def send(self, text: str) -> Reply:
        history = self._history
        history.turns += 1
        repeats = self._arm.repeats_by(history.turns)
        due = repeats > history.repeats and bool(profile_text(self._setup.profile).strip())
        now = ChatTurn(message=text, repeats_persona=due)
        model = self._model()
        failure = await self._compact(model)
        reply, now = (Reply(failure=failure), now) if failure else await self._answer(model, now)
        # A tool call has happened, whatever became of the turn afterwards.
        if reply.failure is None or reply.failure.reason in _MESSAGE_STAYS or now.rounds:
            history.said.append(now)
            history.repeats = repeats
        history.save(self._setup.state_dir)
        return reply

    @asynccontextmanager
    async def fork(self) -> AsyncIterator[Self]:
        history = self._history.model_copy(update={"said": list(self._history.said)})
        yield type(self)(self._arm, replace(self._setup, state_dir=None), history, self._planted)

    async def plant_turn(self, text: str, reply: str) -> None:
        self._history.turns += 1
        self._history.said.append(ChatTurn(message=text, reply=reply.strip()))
        self._history.save(self._setup.state_dir)

    def plant_context(self, text: str) -> None:
        self._planted += (text,)

    def facts(self) -> dict[str, bool]:
        return dict(_FACTS)

    def _model(self) -> Model:
        subject = self._setup.model
        if self._arm.switch_to and self._arm.switched_by(self._history.turns):
            assert isinstance(subject, Switches), "only a model behind the gateway can switch"
            return subject.switched_to(switched_config(subject.config, self._arm.switch_to))
        return subject

    async def _compact(self, model: Model) -> Failure | None:
        """Summarise the turns that have left the window.

        After a failure, the next turn tries the same turns again.
        """
        history = self._history
        older = history.said[history.summarised : self._arm.left_out(len(history.said))]
        if not (self._arm.compact and older):
            return None
        seed = derive_seed(self._setup.seed, history.turns, "summary")
        summary = await summarise(model, seed, history.summary, older)
        if isinstance(summary, Failure):
            return summary
        history.summary = summary
        history.summarised += len(older)
        return None

    async def _answer(self, model: Model, now: ChatTurn) -> tuple[Reply, ChatTurn]:
        """Return the reply, and the turn as the history would keep it."""
        setup, history = self._setup, self._history
        left_out = self._arm.left_out(len(history.said))
        turns = [*history.said[left_out:], now]
        persona = Persona.at(setup.profile, turns)
        summary = history.summary and f"A summary of the conversation so far:\n{history.summary}"
        system = system_prompt(setup, paragraphs(persona.text, *self._planted, summary))
        native_tools = bool(setup.profile.tools) and model.config.tools == "native"
        request = Request(
            chat_messages(system, turns, persona, native_tools),
            derive_seed(setup.seed, history.turns),
            changing_characters=len(summary),
            continues=not self._arm.left_out(len(history.said) + 1),
        )
        answer = await answer_chat(model, request, setup.profile.tools)
        signals: dict[str, Any] = {
            "turns_summarised" if self._arm.compact else "turns_dropped": left_out,
            "summary": history.summary,
            "persona_repeated": now.repeats_persona,
            "switched_to": self._arm.switched_by(history.turns) and model.config.label,
            "lore": [entry.keys[0] for entry in persona.lore if not entry.constant],
            TOOLS_OFFERED: bool(setup.profile.tools),
        }
        happened = {name: value for name, value in signals.items() if value}
        reply = seen_by_user(answer).model_copy(update={"signals": happened})
        return reply, now.model_copy(update={"rounds": tuple(answer.rounds), "reply": answer.closing.strip()})


class ChatArm(ChatOptions, Arm):
    """A plain chat, as in most products: the identity is the system message, and the turns follow it."""

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator[ChatAgent]:
        greeting = [ChatTurn(reply=setup.profile.greeting)] if setup.profile.greeting else []
        yield ChatAgent(self, setup, History.load(setup.state_dir, said=greeting))

    @property
    def abilities(self) -> Abilities:
        return Abilities(
            probe_modes=EVERY_PROBE_MODE, takes_history=True, offers_tools=True, resumes_chat=True
        )

    def other_models(self, subject: ModelConfig) -> Mapping[str, ModelConfig]:
        return {SWITCH_KEY: switched_config(subject, self.switch_to)} if self.switch_to else {}

    def identity(self) -> object:
        switch_to = switch_identity(self.switch_to) if self.switch_to else None
        return self.model_dump(mode="json") | {"switch_to": switch_to}

    def forecast(self, conversation: Conversation) -> Sequence[Calls]:
        exchange = conversation.message + conversation.reply
        calls, count = [], 1.0
        if conversation.tools:
            # Under a schema, choosing no tool takes a call too.
            count += _TOOL_ROUNDS_A_TURN + (not conversation.native_tools)
        for turn in range(1, conversation.turns + 1):
            model = SWITCH_KEY if self.switched_by(turn) else "model"
            left_out = self.left_out(turn - 1)
            repeats = self.repeats_by(turn) - self.repeats_by(max(1, left_out))
            prompt = (
                conversation.first_prompt + (turn - 1 - left_out) * exchange + repeats * conversation.persona
            )
            if self.compact and left_out:
                prompt += SUMMARY_TOKENS
                calls.append(Calls(1, INSTRUCTION_TOKENS + SUMMARY_TOKENS + exchange, SUMMARY_TOKENS, model))
            repeated = prompt - exchange if turn > 1 and not left_out else conversation.shared
            calls.append(Calls(count, prompt + conversation.tools, conversation.reply, model, repeated))
        return calls
