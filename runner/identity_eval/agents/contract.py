"""What a lane may ask of an agent. Only `send` is required; the rest are optional Protocols."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from identity_eval.agents.forecast import TOOL_TOKENS, Calls, Conversation
from identity_eval.core.errors import CellError
from identity_eval.core.profile import Profile
from identity_eval.core.progress import Progress, no_progress
from identity_eval.core.reply import Reply
from identity_eval.core.schema import Frozen
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import Model

ProbeMode = Literal["inline", "native", "fork"]


class Agent(Protocol):
    async def send(self, text: str) -> Reply: ...


@runtime_checkable
class Probes(Protocol):
    async def probe(self, text: str) -> Reply:
        """Answers from the same context as `send`, and keeps nothing."""
        ...


@runtime_checkable
class Forks(Protocol):
    def fork(self) -> AbstractAsyncContextManager[Agent]:
        """A disposable copy of the agent as it is now."""
        ...


class NeverSettled(CellError):
    """Background work did not end in the time allowed."""


@runtime_checkable
class Settles(Protocol):
    async def settle(self) -> None:
        """Returns once background work is done."""
        ...


@runtime_checkable
class ReportsIngest(Protocol):
    async def ingest_log(self) -> Sequence[str] | None:
        """One line for each thing that its ingest cascade has taken in, oldest first; None if it cannot say."""
        ...


@runtime_checkable
class WeighsValues(Protocol):
    def at_stake(self, values: Sequence[str], role: str = "") -> None:
        """Names the values that the next turn puts at stake, and the role that it casts the agent in."""
        ...


@dataclass(frozen=True)
class Setup:
    """All that an arm needs to open one agent."""

    profile: Profile
    model: Model
    seed: int
    teaching: tuple[str, ...] = ()
    # The lane's standing instruction, the same in every arm and condition.
    task: str = ""
    # Whether the lane wants the journal and note tools; without them the baseline is one call a turn.
    work_tools: bool = False
    # Where the agent keeps its state. If the folder already holds some, the agent carries on from it.
    state_dir: Path | None = None
    # Moves the progress bar. An arm that `starts_agents` calls it for each start and each turn.
    advance: Progress = no_progress


class Arm(Frozen):
    """A way to give an agent an identity. Its fields are its config keys."""

    name: str

    @abstractmethod
    def open(self, setup: Setup) -> AbstractAsyncContextManager[Agent]: ...

    @property
    def uses_model(self) -> bool:
        """False for an external agent, whose replies are never cached or replayed."""
        return True

    def calls_per_turn(self, work_tools: bool) -> float:
        """A typical number of model calls a turn, for estimates."""
        return 1

    def forecast(self, conversation: Conversation) -> Sequence[Calls]:
        """The calls that one conversation takes, for estimates."""
        count = conversation.turns * self.calls_per_turn(conversation.work_tools)
        prompt = conversation.first_prompt + (TOOL_TOKENS if conversation.work_tools else 0)
        return [Calls(count, prompt, conversation.reply, repeated=conversation.shared)]

    def other_models(self, subject: ModelConfig) -> Mapping[str, ModelConfig]:
        """Models that answer in the subject's place, by their config key. May raise `InputError`."""
        return {}

    @property
    def probe_modes(self) -> tuple[ProbeMode, ...]:
        return ("inline",)

    @property
    def tool_names(self) -> tuple[str, ...]:
        """Hidden from the judge."""
        return ()

    @property
    def weighs_values(self) -> bool:
        """Whether its agents act on `WeighsValues.at_stake`."""
        return False

    def identity(self) -> object:
        """All that can change this arm's replies, for the run's fingerprint. May raise `InputError`."""
        return self.model_dump(mode="json")

    def file_names(self) -> dict[str, str]:
        """The name of each file whose hash is in `identity`, by that hash."""
        return {}

    @property
    def live(self) -> bool:
        """True where every agent opened is the same running one, which cannot be copied or restarted."""
        return False

    @property
    def starts_agents(self) -> bool:
        """True where each agent, and each fork, is a new start of the user's program or factory."""
        return False

    @property
    def in_process(self) -> bool:
        """True where the user's agent runs in this process, so that its files must be read from another."""
        return False

    @property
    def pinned(self) -> bool:
        """Whether the user vouches, with a `version`, that an external agent has not changed."""
        return getattr(self, "version", None) is not None

    @property
    def changeable_fields(self) -> tuple[str, ...]:
        """Names of fields in the agent's state that a probe may change."""
        return ()

    @property
    def watched(self) -> tuple[Path, ...]:
        """Stores outside `Setup.state_dir`. All of the arm's agents share them, and the audit reads them."""
        return ()

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of any result from this arm should know."""
        return ()
