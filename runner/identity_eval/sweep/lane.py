"""The base class of lanes, and the plan that a lane makes."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

from pydantic import BaseModel

from identity_eval.agents.run import Run
from identity_eval.core.files import MAX_BYTES
from identity_eval.core.gate import Gate
from identity_eval.core.schema import Frozen
from identity_eval.legacy.plugins import trait_materials
from identity_eval.models.roles import Role
from identity_eval.results.result import Result
from identity_eval.sweep.materials import Material
from identity_eval.sweep.study import Study

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Plan:
    """What a lane will do, known before any call."""

    # The most turns that it can take. A lane that decides as it goes may take fewer.
    turns: int
    # The typical length of all that the lane adds to one prompt: teaching, task and turn.
    prompt_characters: int = 1000
    reply_tokens: int = 100
    judge_calls: int = 0
    work_tools: bool = False
    uses_contrast: bool = False
    # Whether data is collected through `Run.probe` or forks, so that the channel must be audited first.
    relies_on_probes: bool = False
    # Data from files that the lane's own keys name. Runs that differ in it are never pooled as replicates.
    materials: object = None
    # Shown before the run and again with its results.
    notes: tuple[str, ...] = ()
    # Calls to other models while it collects, by role. Each is then in `Run.helpers`, and is a factor.
    helper_calls: Mapping[Role, int] = field(default_factory=dict)
    # How many turns one agent typically takes, and the length of one, for arms whose prompt holds the history.
    conversation_turns: int = 1
    turn_characters: int = 200
    # Whether its scorers read English words, so that replies in another language call for a warning.
    needs_english: bool = True
    # For estimates with a command or Python agent: the agents and forks opened, if not one a conversation,
    # and its turns, if not `turns`. It has to be told what a built-in arm is simply given.
    starts: int | None = None
    external_turns: int | None = None
    # Whether each conversation must start afresh, so that a live agent's sessions must be checked first.
    relies_on_sessions: bool = False
    # How many turns there are of each kind, for scorers that rate only some kinds.
    kinds: Mapping[str, int] = field(default_factory=dict)


class Lane(Frozen, Generic[M]):
    """A protocol: who is told what, in which order, against which controls. Its fields are its config keys.

    `load` gathers all that the lane will say into one pydantic model. That model is fingerprinted, stored
    in the run folder, and given to `collect` and, through `Transcript.script_as`, to the scorers.
    """

    name: str
    gates: tuple[Gate, ...] = ()

    # If so, a profile that lists no traits is given some before the run.
    uses_traits: ClassVar[bool] = False
    # False where it only reads conversations that have already happened.
    has_subject: ClassVar[bool] = True
    max_script_bytes: ClassVar[int] = MAX_BYTES

    def materials(self) -> Sequence[Material]:
        """Return the data that a model may have to write before `load`, in the order of writing."""
        return trait_materials() if self.uses_traits else ()

    @abstractmethod
    def load(self, study: Study) -> M:
        """Read all that the lane will say. Raise `InputError` for data or factors that cannot work."""

    @abstractmethod
    def plan(self, study: Study, script: M) -> Plan:
        """Say how much work the lane will do, for estimates and checks before any call."""

    @abstractmethod
    async def collect(self, run: Run, script: M) -> None:
        """Talk to the agents, and record each turn with its reply."""

    def summarise(self, result: Result) -> Sequence[str]:
        """Return two plain sentences: what was asked, and what was found. The runner adds why the verdict.

        Any metric may be absent or have no value, since the rubric is the user's choice. For a sealed set,
        metrics come without their items.
        """
        return ()

    def next_command(self, result: Result) -> str | None:
        """Return the command that the user should run next on this run's folder, such as `explain`."""
        return None
