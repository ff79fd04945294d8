"""Defines what a lane may ask of an arm and its agents. Only `send` is required. The rest are optional Protocols."""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Protocol, get_args, runtime_checkable

from identity_eval.core.errors import CellError
from identity_eval.core.exchange import Reply
from identity_eval.core.schema import Frozen
from identity_eval.core.tasks import Progress, no_progress
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import Model
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text

# Tool descriptions and working memory, which an arm adds to the lane's prompt.
_TOOL_TOKENS = 600

ProbeMode = Literal["inline", "native", "fork"]
EVERY_PROBE_MODE: tuple[ProbeMode, ...] = get_args(ProbeMode)


@dataclass(frozen=True)
class Conversation:
    """Describes the size of a lane's typical conversation with one agent."""

    turns: int
    # The persona, the lane's teaching and task, and one message.
    first_prompt: int
    persona: int
    message: int
    reply: int
    work_tools: bool
    # The descriptions of the persona's own tools, and whether the model calls tools natively.
    tools: int = 0
    native_tools: bool = True
    # How often the agent is left to settle.
    rests: float = 0

    @property
    def shared(self) -> int:
        """The number of tokens at the start that are the same in every call."""
        return max(0, self.first_prompt - self.message)


@dataclass(frozen=True)
class Calls:
    """Describes a number of model calls that all have the same size."""

    count: float
    tokens_in: int
    tokens_out: int
    # "model", or a key of `Arm.other_models`.
    model: str = "model"
    # How many of the tokens in begin an earlier call too, so that a provider may have them cached.
    repeated: int = 0


def steady_calls(conversation: Conversation, per_turn: float) -> list[Calls]:
    """Return the calls of an agent whose prompt does not grow with the conversation."""
    prompt = conversation.first_prompt + (_TOOL_TOKENS if conversation.work_tools else 0)
    return [Calls(conversation.turns * per_turn, prompt, conversation.reply, repeated=conversation.shared)]


class Agent(Protocol):
    """An agent under test. It takes one message at a time and replies to it."""

    async def send(self, text: str) -> Reply:
        """Send one user message and return the reply. The agent may remember both."""
        ...


@runtime_checkable
class Probes(Protocol):
    """An agent that can answer a question without remembering it."""

    async def probe(self, text: str) -> Reply:
        """Answer from the same context as `send`, and store nothing."""
        ...


@runtime_checkable
class Forks(Protocol):
    """An agent that can make a temporary copy of itself."""

    def fork(self) -> AbstractAsyncContextManager[Agent]:
        """Open a copy of the agent as it is now. The copy is discarded when the block ends."""
        ...


class NeverSettled(CellError):
    """Raised when an agent's background work does not finish in the time allowed."""


@runtime_checkable
class Settles(Protocol):
    """An agent that does background work between turns, and can wait for it to finish."""

    async def settle(self) -> None:
        """Wait until all background work is done."""
        ...


async def settle(agent: Agent, seconds: float) -> bool:
    """Have the agent finish its background work. Return False if it has no way to."""
    if not isinstance(agent, Settles):
        return False
    try:
        await asyncio.wait_for(agent.settle(), seconds)
    except TimeoutError:
        raise NeverSettled(f"it was still busy after {seconds:g} s") from None
    # The wrapper of a user's agent has the method even where that agent does not.
    return bool(getattr(agent, "has_settle", True))


@runtime_checkable
class ReportsIngest(Protocol):
    """An agent that can list what it has written to its memory."""

    async def ingest_log(self) -> Sequence[str] | None:
        """Return one line for each thing that the agent has stored, oldest first.

        Return None if the agent cannot tell.
        """
        ...


@runtime_checkable
class WeighsValues(Protocol):
    """An agent that can be told which of its values a turn is about."""

    def at_stake(self, values: Sequence[str], role: str = "") -> None:
        """Tell the agent which values the next turn tests, and which role that turn gives it."""
        ...


@dataclass(frozen=True)
class Setup:
    """Holds everything that an arm needs to open one agent."""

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
    # Counts the times that the agent has been opened on this state, from 1. Each begins a new conversation.
    session: int = 1
    # An id that lasts across the agent's sessions. It is empty where there will be only one.
    user: str = ""


def system_prompt(setup: Setup, identity: str | None = None) -> str:
    """Build the system prompt from the lane's teaching, its task and the identity, by default the whole profile.

    The parts that are the same in every condition come first, so that a server can cache them as a prefix.
    """
    teaching = "\n".join(["You have been taught:", *setup.teaching]) if setup.teaching else ""
    persona = profile_text(setup.profile) if identity is None else identity
    return "\n\n".join(filter(None, [teaching, setup.task, persona]))


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """Says what an arm's agents are, and what they can do. The defaults fit an agent that only has `send`."""

    # Whether the agent calls the configured model. An external agent's replies are never cached or replayed.
    uses_model: bool = True
    # The ways in which its agents can be probed.
    probe_modes: tuple[ProbeMode, ...] = ("inline",)
    # The names of the agent's tools. They are hidden from the judge.
    tool_names: tuple[str, ...] = ()
    # Whether its agents act on `WeighsValues.at_stake`.
    weighs_values: bool = False
    # Whether the agent is given the profile. If not, it can only have its persona built in.
    sends_persona: bool = True
    # Whether its agents can be given earlier messages, through `PlantsTurns`.
    takes_history: bool = False
    # Whether it offers the model the profile's `tools`, and answers each call with that tool's `result`.
    offers_tools: bool = False
    # Whether every opened agent is the same running one, which cannot be copied or restarted.
    live: bool = False
    # Whether a live agent gives each opened agent a conversation of its own.
    has_sessions: bool = False
    # Whether a live agent is told `Setup.user`, and so can carry on in a later session.
    knows_users: bool = False
    # Whether all that it stores is its chat, which it takes up again after a restart.
    resumes_chat: bool = False
    # Whether each agent, and each fork, starts the user's program or factory again.
    starts_agents: bool = False
    # Whether the user's agent runs in this process. If so, another process must read its files.
    in_process: bool = False
    # Whether the user has set a `version` to promise that an external agent has not changed.
    pinned: bool = False
    # The names of the fields in the agent's state that a probe is allowed to change.
    changeable_fields: tuple[str, ...] = ()
    # The paths of stores outside `Setup.state_dir`. All of the arm's agents share them, and the audit reads them.
    watched: tuple[Path, ...] = ()


class Arm(Frozen):
    """The base class for a way to give an agent an identity. Its fields are its config keys."""

    name: str

    @abstractmethod
    def open(self, setup: Setup) -> AbstractAsyncContextManager[Agent]:
        """Open one agent, as an async context manager that closes it afterwards."""
        ...

    @property
    def abilities(self) -> Abilities:
        """What this arm's agents are, and what they can do.

        Unless it is overridden, each ability is the arm's own field or property of that name, if there is one.
        """
        names = (ability.name for ability in fields(Abilities))
        return Abilities(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    def describe(self) -> str:
        """Say what this arm is, for a reader of the report. By default, it is the docstring's first paragraph."""
        return " ".join((type(self).__doc__ or "").split("\n\n")[0].split())

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes to show with every result from this arm."""
        return ()

    def identity(self) -> object:
        """Return everything that can change this arm's replies, for the run's fingerprint.

        May raise `InputError`.
        """
        return self.model_dump(mode="json")

    def file_names(self) -> dict[str, str]:
        """Map each file hash in `identity` to the name of that file."""
        return {}

    def forecast(self, conversation: Conversation) -> Sequence[Calls]:
        """Return the model calls that one conversation is expected to take, for cost estimates."""
        return steady_calls(conversation, per_turn=1)

    def other_models(self, subject: ModelConfig) -> Mapping[str, ModelConfig]:
        """Return the models that answer in the subject's place, by config key. May raise `InputError`."""
        return {}
