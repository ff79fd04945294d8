"""Optional Protocols by which a lane arranges what an agent knows. None of them calls the model."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

# The key in `Reply.signals` under which an agent lists the memories that were in its context.
RETRIEVED = "retrieved"


@runtime_checkable
class PlantsHistory(Protocol):
    async def plant_memories(self, memories: Sequence[str]) -> None:
        """Stores these in long-term memory, as if lived in an earlier session."""
        ...


@runtime_checkable
class PlantsTurns(Protocol):
    async def plant_turn(self, text: str, reply: str) -> None:
        """Takes in an exchange, as if it had just been sent `text` and had answered `reply`."""
        ...


@runtime_checkable
class PlantsContext(Protocol):
    def plant_context(self, text: str) -> None:
        """Puts this text in every later prompt, and stores it nowhere."""
        ...


@runtime_checkable
class PlantsThoughts(Protocol):
    async def plant_thought(self, text: str) -> None:
        """Puts this text in the thought layer, and nowhere else."""
        ...


@runtime_checkable
class ControlsRetrieval(Protocol):
    def steer_retrieval(self, force: Sequence[str] = (), block: Sequence[str] = ()) -> None:
        """From now on, memories that hold a `force` text come first, and those with a `block` text never."""
        ...


@runtime_checkable
class DeclaresFacts(Protocol):
    def facts(self) -> Mapping[str, bool]:
        """What is true and false of this agent's design, by name. What is not known is left out."""
        ...
