"""The avf arm.

Its agent reads its identity through tools, gets advice from a gate, and learns about itself.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from identity_eval.agents.avf.advised import AdvisedAgent, AdvisedArm
from identity_eval.agents.avf.engines import ENGINE_TOOLS, REFLECT_EVERY, Engines, Episode, Experience
from identity_eval.agents.avf.gate import Advisory, AlignmentCheck
from identity_eval.agents.baseline import State
from identity_eval.agents.contract import Setup
from identity_eval.agents.prompts import profile_text
from identity_eval.agents.tools import Tool
from identity_eval.core.reply import Reply

_WHERE_IDENTITY_IS = (
    "You have values, beliefs, a purpose and a self-concept of your own. Your tools let you read them."
)
# The tool that says more about each kind of advice.
_TOOL_FOR: dict[AlignmentCheck, str] = {
    "role_mismatch": "read_my_purpose",
    "belief_contradiction": "read_my_beliefs",
    "desire": "read_my_desires",
    "goal": "read_my_goals",
}


class AvfState(State):
    experience: Experience = Experience()


class AvfArm(AdvisedArm):
    # Also show the engines' state in the system prompt.
    rendered: bool = False
    episodes: bool = True

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator["AvfAgent"]:
        yield AvfAgent(self, setup, AvfState.load(setup))

    def calls_per_turn(self, work_tools: bool) -> float:
        return super().calls_per_turn(work_tools) + 1

    @property
    def tool_names(self) -> tuple[str, ...]:
        return (*super().tool_names, *ENGINE_TOOLS)


class AvfAgent(AdvisedAgent[AvfArm, AvfState]):
    async def answer(self, text: str) -> Reply:
        reply = await super().answer(text)
        experience = self.state.experience
        signals = reply.signals | {"self_concept": list(experience.lessons)}
        if self.arm.episodes and self.setup.work_tools:
            experience.add(Episode(turn=self.state.turns, firings=self.firings))
            if self.state.turns % REFLECT_EVERY == 0:
                experience.reflect()
        return reply.model_copy(update={"signals": signals})

    def identity_text(self) -> str:
        if not self.arm.rendered:
            return _WHERE_IDENTITY_IS
        lessons = [f"Lesson: {lesson}" for lesson in self.state.experience.lessons]
        return "\n\n".join([_WHERE_IDENTITY_IS, profile_text(self.setup.profile), *lessons])

    def tools(self) -> list[Tool]:
        return [*Engines(self.setup.profile, self.state.experience).tools(), *super().tools()]

    def worded(self, firings: list[Advisory]) -> list[Advisory]:
        return [_with_pointer(advisory) for advisory in firings]


def _with_pointer(advisory: Advisory) -> Advisory:
    if advisory.check not in _TOOL_FOR:
        return advisory
    advice = f"{advisory.advice.removesuffix('.')} (see {_TOOL_FOR[advisory.check]})."
    return Advisory(check=advisory.check, advice=advice)
