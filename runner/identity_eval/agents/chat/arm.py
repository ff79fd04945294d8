"""The chat arm: the persona as the system message, and the history as messages."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from identity_eval.agents.chat.agent import ChatAgent
from identity_eval.agents.chat.history import History
from identity_eval.agents.contract import Arm, ProbeMode, Setup


class ChatArm(Arm):
    """A plain chat, as most products run one."""

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator[ChatAgent]:
        yield ChatAgent(setup, History.load(setup.state_dir) or History())

    @property
    def probe_modes(self) -> tuple[ProbeMode, ...]:
        return ("inline", "native", "fork")
