"""The base of the command and Python arms, which start the user's agent on copies of its state folder."""

import tempfile
from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ConfigDict, Field, field_validator

from identity_eval.agents.contract import (
    EVERY_PROBE_MODE,
    Abilities,
    Agent,
    Arm,
    Setup,
)
from identity_eval.audit.state.reader import Reader
from identity_eval.audit.state.tree import content_digest, copy_tree
from identity_eval.core.errors import CellError, InputError
from identity_eval.core.schema import Hashed, Text, UserPath


def no_probe(kind: str) -> CellError:
    """Return the error for an agent that has no probe of its own. `kind` is what its transport calls one."""
    return CellError(
        f"the agent has no probe {kind}, which probes=native needs. "
        "Use probes=fork, which asks a disposable copy of the agent instead."
    )


class CopiedArm(Arm, Hashed):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    always_hashed: ClassVar = frozenset({"name", "command", "state_dir", "watch", "version", "timeout"})

    state_dir: UserPath | None = None
    watch: tuple[UserPath, ...] = ()
    may_change: tuple[Text, ...] = ()
    # Any text. Changing it tells the runner that the agent has changed.
    version: str | None = None
    timeout: float = Field(120, gt=0)

    @field_validator("command", "watch", "may_change", mode="before", check_fields=False)
    @classmethod
    def _is_a_list(cls, value: object) -> object:
        if isinstance(value, str):
            raise ValueError("give a list in brackets, such as [first,second]; no shell splits it")
        return value

    @abstractmethod
    def start(self, setup: Setup, own: Path) -> AbstractAsyncContextManager[Agent]:
        """Start the agent on `setup.state_dir` as it is.

        Files to give to the agent go in the folder `own`.
        """

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator[Agent]:
        with self._temporary("agent") as own:
            folder = setup.state_dir or Path(own) / "state"
            folder.mkdir(parents=True, exist_ok=True)
            fresh = setup.session == 1 and not any(folder.iterdir())
            if fresh and self.state_dir:
                await Reader()(copy_tree, self.state_dir, folder)
            async with self.start(replace(setup, state_dir=folder), Path(own)) as agent:
                if fresh and setup.teaching:
                    await agent.send("\n".join(setup.teaching))
                yield agent

    @asynccontextmanager
    async def start_on_a_copy(self, setup: Setup, read: Reader) -> AsyncIterator[Agent]:
        """Fork the agent: start another one on a copy of the state that it has saved."""
        with self._temporary("fork") as own:
            folder = Path(own) / "state"
            await read(copy_tree, setup.state_dir, folder)
            async with self.start(replace(setup, state_dir=folder), Path(own)) as copy:
                yield copy

    @property
    def abilities(self) -> Abilities:
        return Abilities(
            uses_model=False,
            probe_modes=EVERY_PROBE_MODE,
            starts_agents=True,
            pinned=self.version is not None,
            changeable_fields=self.may_change,
            watched=self.watch,
        )

    def identity(self) -> dict[str, Any]:
        if self.state_dir and not self.state_dir.is_dir():
            raise InputError(f"arm.state_dir: {self.state_dir}: no such folder")
        for path in self.watch:
            if not path.parent.is_dir():
                raise InputError(f"arm.watch: {path}: neither it nor the folder that would hold it exists")
        state = content_digest(self.state_dir) if self.state_dir else None
        return self.model_dump(mode="json", exclude={"timeout"}) | {"state": state}

    def _temporary(self, kind: str) -> tempfile.TemporaryDirectory[str]:
        # A thread of a Python agent cannot be ended, and may write as its folder is removed.
        return tempfile.TemporaryDirectory(
            prefix=f"identity-eval-{kind}-", ignore_cleanup_errors=self.abilities.in_process
        )
