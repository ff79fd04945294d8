"""The material that adds the scenarios of `lane.also`, and says which ones a baseline shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from identity_eval.api import InputError, LoadedMaterial, Model, ScriptFile, Study, Workspace, read_text
from identity_lanes.persona.script import Script

_MOST_LISTED = 10


@dataclass(frozen=True)
class FurtherScenarios:
    """Adds the user's further scenarios to any script."""

    files: Sequence[Path]

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        if not (self.files or workspace.baseline):
            return LoadedMaterial(study)
        script = Script.read(study.script)
        own = {} if study.script.identity else {line.id: line for line in script.lines}
        for path in self.files:
            further = Script.read(ScriptFile(path, read_text(path)))
            further.check_aims(study.axis, path)
            if taken := next((one.id for one in further.lines if own.setdefault(one.id, one) != one), None):
                raise InputError(f"{path}: the id '{taken}' is taken by another scenario; rename it")
            # A script that came from the baseline may hold these already, or an earlier form of them.
            script = script.without({line.id for line in further.lines}).joined(further)
        file = replace(study.script, text=script.as_text()) if self.files else study.script
        return LoadedMaterial(replace(study, script=file), tuple(_sharing_notes(script, study, workspace)))

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        return ()


def _sharing_notes(script: Script, study: Study, workspace: Workspace) -> Iterator[str]:
    """Say which scenarios will be compared, if that is not all of them."""
    ours, scripts = script.cases(), [Script.model_validate(old.script) for old in workspace.baseline]
    if lacking := {one.id for old in scripts for one in old.scenarios if one.must} - ours.keys():
        yield f"This run lacks {len(lacking)} of the baseline's `must` scenarios. Add them with lane.also."
    theirs = (old.cases() for old in scripts)
    shared = max((ours.items() & cases.items() for cases in theirs), key=len, default=ours.items())
    left = [name for name, case in ours.items() if (name, case) not in shared]
    if left and not shared:
        yield "The baseline has none of these scenarios, so the two cannot be compared."
    elif left:
        listed = ", ".join(left[:_MOST_LISTED]) + (", ..." if len(left) > _MOST_LISTED else "")
        which = "" if study.script.sealed else f": {listed}"
        yield (
            f"The baseline is compared on the {len(shared)} scenarios that both have. "
            f"The other {len(left)} are only gated{which}."
        )
