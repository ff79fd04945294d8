"""Following up a stored run, as `explain` and `repair` do: with its settings and persona, to a typed result."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, Field

from identity_eval.agents.run import Run
from identity_eval.config.compose import Sources
from identity_eval.config.groups import CONF
from identity_eval.config.overrides import key_of
from identity_eval.config.stored import reopened
from identity_eval.core.errors import InputError
from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.paths import user_path
from identity_eval.core.schema import Frozen
from identity_eval.models.types import Model
from identity_eval.personas.profile import Profile
from identity_eval.run.lane import Lane, LoadedMaterial, Material, ScriptFile, Study, Workspace
from identity_eval.store.earlier_run import Outputs, open_run, stored_outputs
from identity_eval.store.folder import RunFolder, find_runs

M = TypeVar("M", bound=BaseModel)

_INHERITED = ("model", "judge", "writer", "arm", "seed", "concurrency", "output_dir", "mlflow")
_RESULT = "result"


class FollowUpResult(Frozen):
    """All that a follow-up found. It is stored in the run, and every output is derived from it."""

    @abstractmethod
    def outputs(self) -> Outputs: ...


class FollowUpLane(Lane[M], Generic[M]):
    """A lane that starts from the broken traits of a stored run."""

    # The lanes whose runs it can start from.
    follows: tuple[str, ...]
    # What is read from it becomes the script, so where it lies makes no new cell.
    run: str = Field(exclude=True)
    traits: tuple[str, ...] = ()
    max_calls: int = Field(600, gt=0)

    result_type: ClassVar[type[FollowUpResult]]

    @property
    def folder(self) -> RunFolder:
        return open_run(user_path(self.run), self.follows)

    def materials(self) -> Sequence[Material]:
        return (_EarlierPersona(self.folder),)

    @abstractmethod
    async def find(self, run: Run, script: M) -> FollowUpResult:
        """Talk to the agents, record the turns that the result rests on, and return the result."""

    async def collect(self, run: Run, script: M) -> None:
        run.transcript.findings[_RESULT] = (await self.find(run, script)).model_dump(mode="json")

    def outputs(self, findings: Mapping[str, Any]) -> Outputs:
        if _RESULT not in findings:
            return stored_outputs(findings)
        return self.result_type.model_validate(findings[_RESULT]).outputs()

    def answer(self, findings: Mapping[str, Any]) -> Sequence[str]:
        return self.outputs(findings).answer

    def details(self, findings: Mapping[str, Any]) -> Sequence[str]:
        return self.outputs(findings).details


@dataclass(frozen=True)
class _EarlierPersona:
    """Gives a follow-up the persona as the earlier run had it, and that run in the place of a script file."""

    folder: RunFolder

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        inputs = self.folder.inputs()
        script = ScriptFile(self.folder.path / f"{inputs.factors['script']}.jsonl", "", inputs.fingerprint)
        persona = inputs.axis
        # Release 0.3.0 stored only the filled prompt. Its file, if unchanged, still has the placeholders.
        with suppress(InputError, KeyError):
            now = Profile.load(user_path(self.folder.config()["axis"]["path"]))
            if now.prompt == persona.prompt and not persona.template:
                persona = persona.model_copy(update={"template": now.template})
        return LoadedMaterial(replace(study, axis=persona, script=script))

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        return ()


def following_up(path: Path, lane: str, sources: Sources) -> Sources:
    """Return the sources of a run of `lane` with the settings of the run at the path. The user's own win.

    The lane gets that run's folder as `lane.run`, and its scorer gets that run's scorers as `scorers`.
    """
    lane_file = CONF / "lane" / f"{lane}.yaml"
    follows = load_yaml(read_text(lane_file), lane_file)["lane"]["follows"]
    folders = find_runs(path)
    given = open_run(path) if len(folders) == 1 else open_run(path, follows)
    stored = reopened(given).values
    # A run that is itself a follow-up stands for the run that it followed, with any model that it was given.
    first = (
        open_run(Path(stored["lane"]["run"]), follows)
        if "follows" in stored["lane"]
        else open_run(given.path, follows)
    )
    chosen = {key_of(text) for text in sources.overrides}
    settings: dict[str, Any] = {
        key: stored[key] for key in _INHERITED if stored[key] is not None and key not in chosen
    }
    overrides = [f"lane={lane}"]
    if given.inputs().factors["arm"] == "none":
        settings.pop("arm", None)
        if not chosen & {"model", "arm"} and not sources.config_file:
            raise InputError(
                f"{given.path} read stored conversations; say who to replay them to, with model=..."
            )
        overrides.append("arm=chat")
        if settings.get("judge") == stored["model"] or not given.inputs().factors["judge"]:
            settings.pop("judge", None)
    settings["lane"] = {"run": str(first.path)}
    settings["rubric"] = {"scorers": {lane: {"scorers": reopened(first).values["rubric"]["scorers"]}}}
    return replace(sources, overrides=(*overrides, *sources.overrides), inherited=settings)
