"""What a lane is, and what the runner hands it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from pydantic import BaseModel

from identity_eval.agents.contract import Arm, ProbeMode
from identity_eval.agents.run import Run
from identity_eval.core.files import MAX_BYTES, parse_jsonl, parse_yaml
from identity_eval.core.gate import Gate
from identity_eval.core.profile import Profile
from identity_eval.core.schema import Frozen
from identity_eval.models.roles import Role
from identity_eval.results.result import Result

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class ScriptFile:
    """The chosen script, already opened if it was sealed."""

    path: Path
    text: str = field(repr=False)

    def records(self, model: type[M]) -> list[M]:
        return parse_jsonl(self.text, self.path, model)

    def document(self, model: type[M]) -> M:
        return parse_yaml(self.text, self.path, model)


@dataclass(frozen=True)
class Study:
    """A cell's factors, as a lane sees them before the run."""

    script: ScriptFile
    axis: Profile
    contrast: Profile
    arm: Arm
    probes: ProbeMode
    seed: int
    # The roles that have a model.
    roles: tuple[Role, ...] = ()


@dataclass(frozen=True)
class Plan:
    """What a lane will do, known before any call."""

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

    @abstractmethod
    def load(self, study: Study) -> M:
        """Raises `InputError` for data or a combination of factors that cannot work."""

    @abstractmethod
    def plan(self, study: Study, script: M) -> Plan: ...

    @abstractmethod
    async def collect(self, run: Run, script: M) -> None: ...

    def summarise(self, result: Result) -> Sequence[str]:
        """Two plain sentences: what was asked, and what was found. The runner adds why the verdict.

        Any metric may be absent or have no value, since the rubric is the user's choice. For a sealed set,
        metrics come without their items.
        """
        return ()
