"""The baseline arm. It puts the identity in the system prompt and uses a journal as memory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

from pydantic import Field

from identity_eval.agents.builtin.journal import JOURNAL_TOOLS, Journal
from identity_eval.agents.builtin.state import CopyingAgent, SavedState
from identity_eval.agents.builtin.work import Tool, take_turn
from identity_eval.agents.contract import (
    EVERY_PROBE_MODE,
    Abilities,
    Arm,
    Calls,
    Conversation,
    Setup,
    steady_calls,
    system_prompt,
)
from identity_eval.core.exchange import Reply
from identity_eval.core.schema import derive_seed
from identity_eval.personas.text import profile_text


class State(SavedState):
    turns: int = 0
    journal: Journal = Journal()


class BaselineArm(Arm):
    """The identity is text in the system prompt."""

    max_rounds: int = Field(4, gt=0)

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator["JournalAgent[Any, Any]"]:
        yield JournalAgent(self, setup, State.load(setup.state_dir))

    @property
    def abilities(self) -> Abilities:
        return Abilities(probe_modes=EVERY_PROBE_MODE, tool_names=JOURNAL_TOOLS)

    def forecast(self, conversation: Conversation) -> list[Calls]:
        return steady_calls(conversation, per_turn=2 if conversation.work_tools else 1)


A = TypeVar("A", bound=BaselineArm)
S = TypeVar("S", bound=State)


class JournalAgent(CopyingAgent, Generic[A, S]):
    """An agent whose memory is a journal. All that it remembers is in `state`, so a fork copies only that."""

    def __init__(self, arm: A, setup: Setup, state: S) -> None:
        self.arm, self.setup, self.state = arm, setup, state

    async def send(self, text: str) -> Reply:
        self.state.turns += 1
        reply = await self.answer(text)
        self.state.journal.record(text, reply)
        self.state.save(self.setup.state_dir)
        return reply

    @asynccontextmanager
    async def fork(self) -> AsyncIterator[Self]:
        yield type(self)(self.arm, replace(self.setup, state_dir=None), self.state.model_copy(deep=True))

    async def answer(self, text: str) -> Reply:
        return await take_turn(
            self.setup.model,
            # By turn, so that a question asked twice is sampled twice.
            derive_seed(self.setup.seed, self.state.turns),
            system_prompt(self.setup, self.identity_text()),
            text,
            self.tools(),
            self.arm.max_rounds,
            self.advice_on,
            self.state.journal.working_memory(),
        )

    def identity_text(self) -> str:
        return profile_text(self.setup.profile)

    def tools(self) -> list[Tool]:
        return self.state.journal.tools() if self.setup.work_tools else []

    def advice_on(self, written: str) -> str:
        return ""
