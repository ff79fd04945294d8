"""Materials: data that a lane needs before it runs, and that a model can write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from identity_eval.core.errors import InputError
from identity_eval.models.types import Model
from identity_eval.results.folder import Inputs, find_runs
from identity_eval.sweep.study import Study


@dataclass(frozen=True)
class Workspace:
    """The places where a lane's materials are saved or may be found."""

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

    @cached_property
    def baseline(self) -> list[Inputs]:
        """The inputs of the baseline's runs of this lane. The list is empty if no baseline is set."""
        try:
            stored = [folder.inputs() for folder in find_runs(self.baseline_dir)] if self.baseline_dir else []
        except InputError as error:
            raise InputError(f"compare.baseline: {error}") from None
        return [inputs for inputs in stored if inputs.factors["lane"] == self.lane]


@dataclass(frozen=True)
class LoadedMaterial:
    """A study with as much of one material filled in as has been saved."""

    study: Study
    # Shown before the run and again with its results.
    notes: tuple[str, ...] = ()
    # About how many calls the writer needs for what is missing. Zero means that nothing is missing.
    writer_calls: int = 0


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
