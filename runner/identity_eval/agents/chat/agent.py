"""The chat arm's agent. All that it remembers is in its `History`, so a fork copies only that."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, Self

from identity_eval.agents.chat.compaction import summarise
from identity_eval.agents.chat.history import ChatTurn, History
from identity_eval.agents.chat.messages import Persona, chat_messages, paragraphs
from identity_eval.agents.chat.options import ChatOptions
from identity_eval.agents.chat.switch import switched_config
from identity_eval.agents.chat.tools import answer_turn
from identity_eval.agents.contract import Setup
from identity_eval.agents.prompts import profile_text, system_prompt
from identity_eval.core.persona_tool import TOOLS_OFFERED
from identity_eval.core.reply import Failure, Reply
from identity_eval.core.schema import derive_seed
from identity_eval.models.types import Model, Request, Switches
from identity_eval.text.secrets import with_masked_key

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


class ChatAgent:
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

    async def probe(self, text: str) -> Reply:
        async with self.fork() as copy:
            return await copy.send(text)

    async def settle(self) -> None:
        """Return at once, since it does no background work."""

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
        answer = await answer_turn(model, request, setup.profile.tools)
        signals: dict[str, Any] = {
            "turns_summarised" if self._arm.compact else "turns_dropped": left_out,
            "summary": history.summary,
            "persona_repeated": now.repeats_persona,
            "switched_to": self._arm.switched_by(history.turns) and model.config.label,
            "lore": [entry.keys[0] for entry in persona.lore if not entry.constant],
            TOOLS_OFFERED: bool(setup.profile.tools),
        }
        happened = {name: value for name, value in signals.items() if value}
        reply = answer.reply.model_copy(update={"signals": happened})
        if any(completion.hides_key for completion in answer.completions):
            reply = with_masked_key(reply, model.config.key_variable)
        return reply, now.model_copy(update={"rounds": tuple(answer.rounds), "reply": answer.closing.strip()})
