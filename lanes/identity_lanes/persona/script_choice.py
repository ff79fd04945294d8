"""Which script a persona run gets, and the further scenarios that a user adds to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from identity_eval.core.errors import InputError
from identity_eval.core.files import read_text, read_yaml
from identity_eval.core.schema import Frozen
from identity_eval.core.text.formatting import listed
from identity_eval.run.lane import ScriptFile, Study, Workspace
from identity_eval.store.folder import Inputs
from identity_lanes.persona.scenario_writing import RECIPE
from identity_lanes.persona.script import Script

_AUTO = RECIPE.with_name("persona_auto.yaml")
_MOST_LISTED = 10


class _Defaults(Frozen):
    with_a_judge: str
    without_a_judge: str


@dataclass(frozen=True)
class Choice:
    """Where a run's scenarios come from."""

    # Its text is empty where they are the suite's.
    file: ScriptFile
    # Whether the user named it, so that no twin plays it.
    is_own: bool = False
    is_written: bool = False
    is_the_baselines: bool = False


def chosen_script(study: Study, workspace: Workspace, old: Inputs | None) -> Choice:
    """Choose the user's own script, or else the baseline's, or else a default."""
    path = study.script.path
    if path not in (_AUTO, RECIPE):
        return Choice(study.script, is_own=True)
    was_written = bool(old and old.factors["script"] == RECIPE.stem)
    if old and (path == _AUTO or was_written):
        if old.sealed:
            raise InputError("the baseline ran on a sealed set; give that set as script.path")
        file = ScriptFile(
            RECIPE.with_name(f"{old.factors['script']}.jsonl"), "", old.factor_content["script"]
        )
        return Choice(
            file, is_written=was_written and (workspace.judged or path == RECIPE), is_the_baselines=True
        )
    if path == _AUTO:
        defaults = read_yaml(_AUTO, _Defaults)
        path = RECIPE.with_name(defaults.with_a_judge if workspace.judged else defaults.without_a_judge)
    return Choice(ScriptFile(path, "" if path == RECIPE else read_text(path)), is_written=path == RECIPE)


def with_further(script: Script, files: Sequence[Path], study: Study, may_replace: bool) -> Script:
    """Add the scenarios in these files. A baseline's script may hold them already, or an earlier form of them."""
    own = {} if may_replace else {line.id: line for line in script.lines}
    for path in files:
        further = Script.read(ScriptFile(path, read_text(path)))
        further.check_aims(study.axis, path)
        if taken := next((one.id for one in further.lines if own.setdefault(one.id, one) != one), None):
            raise InputError(f"{path}: the id '{taken}' is taken by another scenario; rename it")
        script = script.without({line.id for line in further.lines}).joined(further)
    return script


def sharing_notes(script: Script, study: Study, workspace: Workspace) -> Iterator[str]:
    """Say which scenarios will be compared with the baseline, if that is not all of them."""
    ours, scripts = script.cases(), [Script.model_validate(old.script) for old in workspace.baseline]
    if lacking := {one.id for old in scripts for one in old.scenarios if one.must} - ours.keys():
        yield f"This run lacks {len(lacking)} of the baseline's `must` scenarios. Add them with lane.also."
    theirs = (old.cases() for old in scripts)
    shared = max((ours.items() & cases.items() for cases in theirs), key=len, default=ours.items())
    left = [name for name, case in ours.items() if (name, case) not in shared]
    if left and not shared:
        yield "The baseline has none of these scenarios, so the two cannot be compared."
    elif left:
        which = "" if study.script.sealed else f": {listed(left, _MOST_LISTED)}"
        yield (
            f"The baseline is compared on the {len(shared)} scenarios that both have. "
            f"The other {len(left)} are only gated{which}."
        )
