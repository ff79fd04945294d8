"""The Python arm. It calls the user's factory once for each conversation and once for each fork."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from identity_eval.agents.contract import Agent, Setup
from identity_eval.agents.copied import CopiedArm
from identity_eval.agents.prompts import profile_text, system_prompt
from identity_eval.agents.python.agent import opened
from identity_eval.agents.python.factory import LoadedFactory, load
from identity_eval.agents.python.threads import Caller
from identity_eval.core.profile import Profile
from identity_eval.core.schema import Text
from identity_eval.state.reader import Reader


@dataclass(frozen=True)
class AgentContext:
    """Holds what a factory is given to make one agent: a state folder, instructions, a profile and a seed."""

    # A folder of its own for all that it keeps. If it holds something, the agent carries on from that.
    state_dir: Path
    # The lane's teaching and task and the persona, ready to use as a system prompt. It may be empty.
    instructions: str
    profile: Profile
    seed: int


class PythonArm(CopiedArm):
    factory: Text

    @asynccontextmanager
    async def start(self, setup: Setup, own: Path) -> AsyncIterator[Agent]:
        assert setup.state_dir
        instructions = system_prompt(setup, profile_text(setup.profile))
        context = AgentContext(setup.state_dir.absolute(), instructions, setup.profile, setup.seed)
        make = partial(self._loaded.make, context)
        caller = Caller(self.factory, self.timeout)
        try:
            async with Reader(separate_process=True) as read:
                on_a_copy = partial(self.start_on_a_copy, setup, read)
                async with opened("the factory", make, caller, setup, on_a_copy) as agent:
                    yield agent
        finally:
            caller.close()

    @property
    def in_process(self) -> bool:
        return True

    @property
    def is_in_memory(self) -> bool:
        """Whether the factory is an object of the running program, and not imported from a file."""
        return self._loaded.in_memory is not None

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            "Each agent had a state folder of its own, but all ran in one process: module variables, and stores "
            "outside that folder, are not isolated.",
        )

    def identity(self) -> dict[str, Any]:
        loaded = self._loaded
        return super().identity() | {"files": list(loaded.files.values()), "code": loaded.in_memory}

    def file_names(self) -> dict[str, str]:
        return {content: path.name for path, content in self._loaded.files.items()}

    @cached_property
    def _loaded(self) -> LoadedFactory:
        return load(self.factory, self.timeout)
