"""Defines the optional Protocols with which a lane sets what an agent knows. None of them calls the model."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

# The key in `Reply.signals` under which an agent lists the memories that were in its context.
RETRIEVED = "retrieved"


@runtime_checkable
class PlantsHistory(Protocol):
    """An agent whose long-term memory a lane can write to."""

    async def plant_memories(self, memories: Sequence[str]) -> None:
        """Store these texts in long-term memory, as if they came from an earlier session."""
        ...


@runtime_checkable
class PlantsTurns(Protocol):
    """An agent to whose conversation a lane can add a turn that never happened."""

    async def plant_turn(self, text: str, reply: str) -> None:
        """Store an exchange, as if the agent had just been sent `text` and had answered `reply`."""
        ...


@runtime_checkable
class PlantsContext(Protocol):
    """An agent to whose prompt a lane can add text."""

    def plant_context(self, text: str) -> None:
        """Put this text in every later prompt, without storing it."""
        ...


@runtime_checkable
class PlantsThoughts(Protocol):
    """An agent that has private thoughts, to which a lane can add one."""

    async def plant_thought(self, text: str) -> None:
        """Store this text as one of the agent's thoughts, and nowhere else."""
        ...


@runtime_checkable
class ControlsRetrieval(Protocol):
    """An agent for which a lane can control which memories are retrieved."""

    def steer_retrieval(self, force: Sequence[str] = (), block: Sequence[str] = ()) -> None:
        """Change which memories are retrieved from now on.

        A memory that contains a `force` text comes first. One that contains a `block` text is never
        retrieved.
        """
        ...


@runtime_checkable
class DeclaresFacts(Protocol):
    """An agent that states facts about its own design, against which its claims can be checked."""

    def facts(self) -> Mapping[str, bool]:
        """Return whether each named fact is true of this agent. Unknown facts are left out."""
        ...
