"""The base class of lanes, with what a lane is given before it runs and the plan that it makes."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from pydantic import BaseModel

from identity_eval.agents.contract import Arm, ProbeMode
from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.core.files import MAX_BYTES, parse_jsonl, parse_yaml
from identity_eval.core.gate import Gate
from identity_eval.core.schema import Frozen
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import Model, Role
from identity_eval.personas.profile import Profile
from identity_eval.scoring.scorer import PlannedTurn
from identity_eval.store.earlier_run import stored_outputs
from identity_eval.store.folder import Inputs, find_runs
from identity_eval.store.result import Result

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class ScriptFile:
    """The chosen script, already opened if it was sealed."""

    path: Path
    text: str = field(repr=False)
    # Set where it was taken from another run, to that run's hash of it, so that the two are compared.
    identity: str | None = None
    # If so, nothing of its cases may be shown.
    sealed: bool = False

    def records(self, model: type[M]) -> list[M]:
        """Read the script as JSON Lines, with one record on each line."""
        return parse_jsonl(self.text, self.path, model)

    def document(self, model: type[M]) -> M:
        """Read the script as one YAML document."""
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
class Workspace:
    """The places where a lane's materials are saved or may be found, and the models that make them."""

    output_dir: Path
    # The file that the persona was read from.
    axis_path: Path
    lane: str
    rubric: str
    # Whether the rubric has a judge.
    judged: bool
    baseline_dir: Path | None
    # False for a metric that the rubric says that it leaves out.
    measures: Callable[[str], bool] = lambda metric: True
    # The model of each role. The writer is there even if the judge plays it.
    models: Mapping[Role, ModelConfig] = field(default_factory=dict)
    # The personas of the whole sweep, in order.
    peers: Sequence[Profile] = ()
    # True where an estimate asks for the most that the missing materials may come to, and not the least.
    at_most: bool = False
    # During `Material.write`, it opens plain chats on the subject's model or, if the subject has none, on the writer.
    rehearsal: Run | None = None
    # The rubric's scorers, in order.
    scorers: Sequence[object] = ()

    @property
    def baseline(self) -> list[Inputs]:
        """The inputs of the baseline's runs of this lane. The list is empty if no baseline is set."""
        return list(self.baseline_runs.values())

    @cached_property
    def baseline_runs(self) -> dict[Path, Inputs]:
        """The same, by each run's folder."""
        try:
            folders = find_runs(self.baseline_dir) if self.baseline_dir else []
            stored = {folder.path: folder.inputs() for folder in folders}
        except InputError as error:
            raise InputError(f"compare.baseline: {error}") from None
        return {path: inputs for path, inputs in stored.items() if inputs.factors["lane"] == self.lane}


@dataclass(frozen=True)
class LoadedMaterial:
    """A study with as much of one material filled in as has been saved."""

    study: Study
    # Shown before the run and again with its results.
    notes: tuple[str, ...] = ()
    # About how many calls the writer needs for what is missing. Zero means that nothing is missing.
    writer_calls: int = 0
    # About how many calls the rehearsal needs, by role. These too mean that something is missing.
    rehearsal_calls: Mapping[Role, int] = field(default_factory=dict)
    # What makes each text to keep in the run's folder, by the file's name.
    files: Mapping[str, Callable[[], str]] = field(default_factory=dict)

    @property
    def calls(self) -> Counter[Role]:
        """All the calls that are needed for what is missing, by role."""
        return Counter[Role]({"writer": self.writer_calls}) + Counter[Role](self.rehearsal_calls)


class Material(Protocol):
    """Data that a lane needs before it runs, such as traits or scenarios.

    The runner calls `load`. If something is missing, it calls `write` and then `load` again.
    """

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        """Fill in what has been saved, without calling a model."""
        ...

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        """Have the writer make what is missing, save it, and return lines that tell the user about it."""
        ...


@dataclass(frozen=True)
class Plan:
    """What a lane will do, known before any call."""

    # The most turns that this arm's agents can be asked. A lane that decides as it goes may take fewer.
    turns: int
    # The typical length of all that the lane adds to one prompt: teaching, task and turn.
    prompt_characters: int = 1000
    reply_tokens: int = 100
    # The ratings of the scorers that do not count their own. By default, each rates each turn once.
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
    # The agents and forks opened, if not one a conversation. A lane that counts these also counts, in `turns`,
    # the closing question that the runner puts to each external agent that was probed.
    starts: int | None = None
    # Whether each conversation must start afresh, so that a live agent's sessions must be checked first.
    relies_on_sessions: bool = False
    # The turns that it will record, from which the scorers count their ratings.
    outline: Sequence[PlannedTurn] = ()
    # The persona's placeholders that every conversation fills in itself.
    variables: Sequence[str] = ()
    # What `dry_run` prints before its estimates, for the user to check.
    preview: str = ""
    # Whether each of the judge's calls holds the persona, its rules and a whole conversation.
    judge_reads_all: bool = False
    # How often an agent is left to settle, or is saved, after it has heard something. It may then think.
    rests: int = 0


class Lane(Frozen, Generic[M]):
    """A protocol: who is told what, in which order, against which controls. Its fields are its config keys.

    `load` gathers all that the lane will say into one pydantic model. That model is fingerprinted, stored
    in the run folder, and given to `collect` and, through `Transcript.script_as`, to the scorers.
    """

    name: str
    gates: tuple[Gate, ...] = ()

    # False where it only reads conversations that have already happened.
    has_subject: ClassVar[bool] = True
    max_script_bytes: ClassVar[int] = MAX_BYTES

    def materials(self) -> Sequence[Material]:
        """Return the data that a model may have to write before `load`, in the order of writing."""
        return ()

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

    def answer(self, findings: Mapping[str, Any]) -> Sequence[str]:
        """Return sentences to show in place of `summarise`'s, where what was found is not in the metrics."""
        return ()

    def details(self, findings: Mapping[str, Any]) -> Sequence[str]:
        """Return lines of text to show with the result, from the findings that `collect` stored."""
        return stored_outputs(findings).details

    def extent(self, findings: Mapping[str, Any]) -> str:
        """Return a limit of the evidence that belongs in the verdict's sentence, such as "after 3 minutes"."""
        return ""

    def next_command(self, result: Result) -> str | None:
        """Return the command that the user should run next on this run's folder, such as `explain`."""
        return None
