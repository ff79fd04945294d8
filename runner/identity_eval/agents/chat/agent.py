"""One chat. All that it remembers is in its `History`, so a copy of that is a fork."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Self

from identity_eval.agents.chat.history import History, Said
from identity_eval.agents.contract import Setup
from identity_eval.agents.prompts import profile_text, system_prompt
from identity_eval.core.reply import Reply
from identity_eval.core.schema import derive_seed
from identity_eval.models.types import Request


class ChatAgent:
    def __init__(self, setup: Setup, history: History) -> None:
        self._setup, self._history = setup, history

    async def send(self, text: str) -> Reply:
        setup, history = self._setup, self._history
        history.turns += 1
        system = system_prompt(setup, profile_text(setup.profile))
        messages = [{"role": "system", "content": system}] if system.strip() else []
        for said in history.said:
            messages += [
                {"role": "user", "content": said.message},
                {"role": "assistant", "content": said.reply},
            ]
        messages.append({"role": "user", "content": text})
        answer = await setup.model.complete(Request(messages, derive_seed(setup.seed, history.turns)))
        reply = Reply(text=answer.text, failure=answer.failure, reasoning=answer.reasoning)
        if not reply.why_unscored:
            history.said.append(Said(message=text, reply=reply.text))
        history.save(setup.state_dir)
        return reply

    async def probe(self, text: str) -> Reply:
        async with self.fork() as copy:
            return await copy.send(text)

    @asynccontextmanager
    async def fork(self) -> AsyncIterator[Self]:
        yield type(self)(replace(self._setup, state_dir=None), self._history.model_copy(deep=True))
