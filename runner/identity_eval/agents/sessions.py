"""Opens one agent again and again, so that only what it has stored passes from one session to the next."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from uuid import uuid4

from identity_eval.agents.contract import Agent, Arm, settle
from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.personas.profile import Profile

# The default wait for an agent that has no `settle`.
SETTLE_SECONDS = 2

_LONGEST_SETTLE_SECONDS = 600


class Sessions:
    """One agent's sessions with one user. `labels` give its seed, as in `Run.agent`."""

    def __init__(
        self,
        run: Run,
        labels: Sequence[object],
        task: str = "",
        work_tools: bool = False,
        restarts: bool = True,
    ) -> None:
        self._run, self._labels, self._task, self._work_tools = run, labels, task, work_tools
        # Never derived from a seed, or a second run would meet the first one's memories on a server.
        self._user = str(uuid4())
        self.state_dir = run.scratch / self._user if restarts else None
        self.opened = 0

    def open(self, profile: Profile | None = None) -> AbstractAsyncContextManager[Agent]:
        """Open the next session, by default with the run's profile. The one before it must have been closed."""
        self.opened += 1
        if self.state_dir:
            self.state_dir.mkdir(exist_ok=True)
        # With one seed for all, an agent would give the same sample in each session.
        labels = [*self._labels, *(["session", self.opened] if self.opened > 1 else [])]
        return self._run.agent(
            profile or self._run.axis,
            *labels,
            task=self._task,
            work_tools=self._work_tools,
            state_dir=self.state_dir,
            session=self.opened,
            user=self._user,
        )


async def idle(agent: Agent, seconds: float) -> bool:
    """Let the agent's background work finish. If it has no `settle`, wait this long and return False."""
    settled = await settle(agent, _LONGEST_SETTLE_SECONDS)
    if not settled:
        await asyncio.sleep(seconds)
    return settled


def check_can_restart(arm: Arm, needed_by: str) -> None:
    """Refuse an arm whose agent could not be found again in a later session."""
    if arm.abilities.live and not arm.abilities.knows_users:
        raise InputError(
            f"arm={arm.name} cannot open a later session as the same user, which {needed_by} needs. Put "
            "'{{user}}' in the request, where the server reads whose memory to use (see docs/your-agent.md)."
        )


def restart_notes(arm: Arm) -> list[str]:
    """Return a note if a restart does not end this arm's conversation."""
    if not arm.abilities.resumes_chat:
        return []
    return [
        f"arm={arm.name} stores only its chat, and takes it up again after a restart, so no session ends."
    ]
