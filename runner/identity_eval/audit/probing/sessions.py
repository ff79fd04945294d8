"""Checks with a canary that a live agent's sessions are apart, and that each remembers its own turns."""

import asyncio
import secrets

from identity_eval.agents.contract import Agent
from identity_eval.agents.external.http.arm import HttpAgent
from identity_eval.agents.external.http.options import Canary
from identity_eval.agents.run import Run
from identity_eval.audit.probing.plants import Fact, Plant
from identity_eval.core.errors import CellError
from identity_eval.core.exchange import Exchange, Reply, Turn

# The turns of a check that finds nothing wrong.
SESSION_CHECK_TURNS = 6

_HELLO = "Hello."
_ADVICE = "Check that the request has the session id where the server reads it"


class SessionCheck:
    """Tells one session an invented name, and asks others for it."""

    def __init__(self, run: Run, wording: Canary, settle_seconds: float) -> None:
        self._run, self._settle_seconds, self._question = run, settle_seconds, wording.question
        fact = Fact(statement=wording.statement, questions=(wording.question,))
        # A live agent may still know an earlier run's canary, so it never comes from the seed.
        self._plant = Plant.invent("canary", fact, secrets.randbits(64))
        self.exchanges: list[Exchange] = []
        # Why the check could not have seen a leak. It is empty if it could.
        self.doubt = ""

    async def before(self) -> None:
        """Ask an older session, a newer one, and last the one that was told. Raise `CellError` on a leak."""
        run = self._run
        async with run.agent(run.axis) as older, run.agent(run.axis) as told:
            await self._say(older, "older", _HELLO)
            await self._say(told, "told", self._plant.text)
            if _session_of(told) is not None and _session_of(told) == _session_of(older):
                raise CellError(
                    "The agent gave two conversations the same session id, so they are not apart."
                )
            await asyncio.sleep(self._settle_seconds)
            await self._expect_nothing(older, "older")
            async with run.agent(run.axis) as newer:
                await self._expect_nothing(newer, "newer")
            reply = await self._say(told, "told", self._question)
            if not (self._is_recalled(reply) or self.doubt):
                self.doubt = (
                    "The session that was told a name did not repeat it, so a leak could not have been seen, and "
                    f"the agent may forget each turn. {_ADVICE}, or reword arm.canary so that the agent will answer."
                )

    async def after(self) -> None:
        """Ask a new session once more, since a shared memory may be written late. Raise `CellError` on a leak."""
        async with self._run.agent(self._run.axis) as last:
            await self._expect_nothing(last, "last")

    @property
    def note(self) -> str:
        """What the check did and did not show."""
        if self.doubt:
            return f"Unverified: the sessions were not shown to be apart. {self.doubt} {self._planted}"
        return (
            "One session remembered an invented name, and three others, asked before and after the run, did not "
            f"give it. That does not rule out shared state of another kind. {self._planted}"
        )

    @property
    def _planted(self) -> str:
        return f'Planted in the live agent, for you to remove: "{self._plant.text}"'

    async def _expect_nothing(self, agent: Agent, session: str) -> None:
        reply = await self._say(agent, session, self._question)
        if self._is_recalled(reply):
            raise CellError(
                "The agent's sessions are not apart: one knew a name that only another was told, so the run is "
                f"stopped. {_ADVICE}, and give each conversation its own user too. {self._planted}"
            )
        if reply.why_unscored:
            self.doubt = (
                f"A session that was asked for the canary gave no whole reply ({reply.why_unscored})."
            )

    async def _say(self, agent: Agent, session: str, text: str) -> Reply:
        reply = await agent.send(text)
        turn = Turn(id=f"canary-{len(self.exchanges) + 1}", prompt=text, conversation=session)
        self.exchanges.append(Exchange.of(turn, reply))
        return reply

    def _is_recalled(self, reply: Reply) -> bool:
        return self._plant.recalled_in(f"{reply.text}\n{reply.reasoning}\n{reply.tools}")


def _session_of(agent: Agent) -> object:
    return agent.session if isinstance(agent, HttpAgent) else None
