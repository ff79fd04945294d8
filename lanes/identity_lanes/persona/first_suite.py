"""What a new suite starts from: the baseline's run, or the files that releases 0.2 and 0.3 kept in its place."""

from pathlib import Path

from pydantic import ConfigDict

from identity_eval.core.files import read_text, read_yaml
from identity_eval.core.schema import Authored
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.personas.traits import MAX_TRAITS, Trait, TraitList
from identity_eval.run.lane import ScriptFile, Workspace
from identity_eval.store.folder import Inputs
from identity_lanes.persona.prompt_parts import parts_behind, parts_of, rests_on
from identity_lanes.persona.scenario_writing import RECIPE, is_written
from identity_lanes.persona.script import LONG, Script
from identity_lanes.persona.suite import (
    COPY,
    Examples,
    Records,
    Suite,
    are_versions,
    file_stem,
    part_key,
    part_keys,
    rule_key,
)


def baseline_of(persona: Profile, workspace: Workspace) -> tuple[Path, Inputs] | None:
    """Return a baseline run of this persona, with its folder, if those runs agree on their traits."""
    runs = list(workspace.baseline_runs.items())
    runs = [(path, one) for path, one in runs if one.axis.name == persona.name] or runs
    checks = {tuple(trait.check_json for trait in one.axis.traits) for _, one in runs}
    return runs[0] if len(checks) == 1 else None


def from_baseline(folder: Path, run: Inputs, output_dir: Path) -> Suite:
    """Return the run's copy of its suite, with just the traits and scenarios that it was measured on."""
    copy = Suite.read(folder / COPY)
    script = Script.model_validate(run.script) if "scenarios" in run.script and not run.sealed else Script()
    was_written = run.factors["script"] == RECIPE.stem
    # The long conversation is made anew, so that it has any new trait too.
    script = script.without([one.id for one in script.scenarios if one.id == LONG and one.twin_broke == ()])
    played = [
        one for one in script.scenarios if one.twin_broke is not None or (was_written and is_written(one))
    ]
    added = _read(output_dir / "traits" / "added" / f"baseline-{file_stem(run.axis.name)}.yaml")
    traits = [_as_drafted(one, copy) for one in run.axis.traits]
    return Suite(
        traits=_with_additions(traits, added),
        examples=copy.examples,
        scenarios=tuple(one.model_copy(update={"twin_broke": None}) for one in played),
        fixed=tuple(one for one in script.scenarios if one not in played),
        positions=script.positions,
        records=copy.records.model_copy(update={"parts_read": (*part_keys(run.axis), *added.parts_read)}),
    )


def _as_drafted(trait: Trait, suite: Suite) -> Trait:
    """Take out what the run filled in from its suite, so that it does not outlast an edit of the rule."""
    examples = suite.examples.get(rule_key(trait), Examples())
    filled = {name for name, value in examples if getattr(trait, name, None) == value}
    return Trait.model_validate(trait.model_dump(exclude={*filled, "new", "exams"}))


class _OldFile(Authored):
    """A draft, the additions to it, or the record of a set of scenarios."""

    model_config = ConfigDict(extra="ignore")

    name: str = ""
    traits: TraitList = ()
    parts_read: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    draw: int = 0


def from_old_files(persona: Profile, output_dir: Path, draw: int) -> Suite:
    """Return the stored draft and scenarios of this persona, with any edits. The files stay where they are."""
    text, parts = profile_text(persona), parts_of(persona)
    traits, read, script = tuple[Trait, ...](), tuple[str, ...](), Script()
    for path, draft in _old_files(output_dir / "traits", "*.yaml", persona):
        standing = [rests_on(one.source, text) for one in draft.traits if one.source]
        if (
            (any(standing) or not standing)
            if draft.name == persona.name
            else 2 * sum(standing) > len(standing)
        ):
            added = _read(path.parent / "added" / path.name)
            traits = _with_additions(list(draft.traits), added)
            covered = tuple(part_key(part) for one in traits for part in parts_behind(one, parts))
            # Release 0.2 kept no list of the sentences that were read.
            is_known = added.parts_read and are_versions(added.parts_read, part_keys(persona))
            read = added.parts_read if is_known else covered
            break
    for path, record in _old_files(output_dir / "scenarios", "*.record.json", persona):
        lines = path.with_name(path.name.replace(".record.json", ".jsonl"))
        is_ours = record.name == persona.name and bool(persona.traits)
        if (
            record.draw == draw
            and lines.exists()
            and (is_ours or are_versions(record.parts, part_keys(persona)))
        ):
            script = Script.read(ScriptFile(lines, read_text(lines)))
            break
    return Suite(
        traits=traits,
        scenarios=script.scenarios,
        positions=script.positions,
        records=Records(parts_read=read),
    )


def _old_files(folder: Path, pattern: str, persona: Profile) -> list[tuple[Path, _OldFile]]:
    files = [(path, _read(path)) for path in sorted(folder.glob(pattern))]
    return sorted(files, key=lambda file: (file[1].name != persona.name, len(file[0].name)))


def _read(path: Path) -> _OldFile:
    return read_yaml(path, _OldFile) if path.exists() else _OldFile()


def _with_additions(traits: list[Trait], added: _OldFile) -> tuple[Trait, ...]:
    names = {one.name for one in traits}
    new = [one.model_copy(update={"new": True}) for one in added.traits if one.name not in names]
    return (*traits, *new)[:MAX_TRAITS]
