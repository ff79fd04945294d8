"""What a lane is given before it runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from identity_eval.agents.contract import Arm, ProbeMode
from identity_eval.core.files import parse_jsonl, parse_yaml
from identity_eval.core.profile import Profile
from identity_eval.models.roles import Role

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
