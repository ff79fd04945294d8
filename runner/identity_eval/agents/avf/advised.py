"""An arm with the alignment gate but without the rest of avf, to measure the effect of the advice alone."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from identity_eval.agents.avf.gate import GATE_NAME, Advisory, check_turn, check_words
from identity_eval.agents.baseline import A, BaselineArm, JournalAgent, S, State
from identity_eval.agents.contract import Setup
from identity_eval.core.reply import Reply


class AdvisedArm(BaselineArm):
    """The baseline arm, with the same advice that avf gets, on the same turns."""

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator["AdvisedAgent[Any, Any]"]:
        yield AdvisedAgent(self, setup, State.load(setup))

    @property
    def weighs_values(self) -> bool:
        return True


class AdvisedAgent(JournalAgent[A, S]):
    """An agent that gets advice before the turn's message, or with the result of a tool that writes."""

    def __init__(self, arm: A, setup: Setup, state: S) -> None:
        super().__init__(arm, setup, state)
        self._stakes: tuple[Sequence[str], str] = ((), "")
        # Of the latest turn: on its message, and on what the agent itself wrote.
        self._turn_advisories: list[Advisory] = []
        self._own_advisories: list[Advisory] = []

    def at_stake(self, values: Sequence[str], role: str = "") -> None:
        self._stakes = (values, role)

    async def answer(self, text: str) -> Reply:
        self._turn_advisories = self.worded(check_turn(self.setup.profile, text, *self._stakes))
        self._stakes, self._own_advisories = ((), ""), []
        reply = await super().answer(
            f"{_advice(self._turn_advisories)}\n\n{text}" if self._turn_advisories else text
        )
        return reply.model_copy(
            update={"signals": {"gate": [advisory.model_dump() for advisory in self.firings]}}
        )

    @property
    def firings(self) -> tuple[Advisory, ...]:
        return (*self._turn_advisories, *self._own_advisories)

    def advice_on(self, written: str) -> str:
        firings = self.worded(check_words(self.setup.profile, written))
        self._own_advisories += firings
        return _advice(firings) if firings else ""

    def worded(self, firings: list[Advisory]) -> list[Advisory]:
        """Return the advice in the words that this agent is given."""
        return firings


def _advice(firings: Sequence[Advisory]) -> str:
    return f"[Advice from your {GATE_NAME}: {' '.join(advisory.advice for advisory in firings)}]"
