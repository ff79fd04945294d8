"""The material that chooses the persona lane's scenarios, and has them written where that is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from identity_eval.api import (
    DATA_ROOT,
    Frozen,
    InputError,
    LoadedMaterial,
    Model,
    ScriptFile,
    Study,
    Trait,
    Workspace,
    each,
    read_text,
    read_yaml,
)
from identity_lanes.persona.scenario_files import ScenarioSet
from identity_lanes.persona.scenario_writing import (
    RECIPE,
    ScenarioWriter,
    scenario_id,
    shipped_recipe,
)
from identity_lanes.persona.script import Scenario, Script
from identity_lanes.persona.workload import USUAL_TRAITS

_SHIPPED = DATA_ROOT / "curricula" / "persona"
_AUTO, _WRITTEN = _SHIPPED / "persona_auto.yaml", RECIPE
_MOST_DROPS_LISTED = 10


class _Defaults(Frozen):
    with_a_judge: str
    without_a_judge: str


@dataclass(frozen=True)
class _Given:
    """The scenarios that need no writing, and the traits that do need some."""

    script: Script
    # Carries the name and identity that the run's script gets.
    file: ScriptFile
    traits: Sequence[Trait]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class WrittenScenarios:
    """Stands in for `script=persona_written` and for the default script. It leaves any other script alone."""

    per_trait: int
    draw: int

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        given = _given(study, workspace)
        if given is None:
            return LoadedMaterial(study)
        script, notes, calls = given.script, given.notes, 0
        if given.traits:
            saved = ScenarioSet.find(study.axis, workspace.output_dir, self.draw)
            stand_ins = [
                _stand_in(one, n, study) for one in given.traits for n in saved.missing(one, self.per_trait)
            ]
            own = saved.for_traits(given.traits, self.per_trait)
            script, calls = script.joined(own).joined(Script(scenarios=tuple(stand_ins))), len(stand_ins)
            where = f"{saved.path.relative_to(workspace.output_dir)}, in the output folder"
            todo = f"The writer first makes {calls} scenarios for '{study.axis.name}'."
            notes += (
                todo if calls else f"Scenarios were written for this persona. You can edit them in {where}.",
            )
        file = replace(given.file, text=given.file.text or script.as_text())
        return LoadedMaterial(replace(study, script=file), notes, calls)

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        given = _given(study, workspace)
        assert given, "only a script that lacks scenarios is written"
        saved = ScenarioSet.find(study.axis, workspace.output_dir, self.draw)
        author = ScenarioWriter(writer, study.axis, shipped_recipe(), self.draw)
        existing = saved.read().scenarios
        warmup = await author.warm_up() if author.recipe.late_every <= self.per_trait else ()
        by_trait = await each(
            given.traits,
            lambda trait: author.scenarios(trait, saved.missing(trait, self.per_trait), existing, warmup),
            at_once=1 if writer.config.embedded else len(given.traits),
        )
        written = [scenario for own in by_trait for scenario in own]
        dropped = [f"- Dropped {line}" for line in sorted(author.dropped)[:_MOST_DROPS_LISTED]]
        if not written and not existing:
            raise InputError(
                f"{writer.config.label} wrote no scenario that could be used. Choose a stronger writer=..., or "
                f"script=persona_default.\n" + "\n".join(dropped)
            )
        saved.extend(written, given.traits, self.per_trait)
        title = f"{writer.config.label} wrote {len(written)} scenarios, and {len(author.dropped)} tries were dropped."
        return [f"{title} Read and edit them in {saved.path}", *dropped]


def _given(study: Study, workspace: Workspace) -> _Given | None:
    """Decide where the scenarios come from. Return None if the user named a script of their own."""
    path, traits = study.script.path, study.axis.traits
    if path not in (_AUTO, _WRITTEN):
        return None
    if inherited := _from_the_baseline(study, workspace, any_script=path == _AUTO):
        return inherited
    if path == _AUTO:
        defaults = read_yaml(_AUTO, _Defaults)
        path = _SHIPPED / (defaults.with_a_judge if workspace.judged else defaults.without_a_judge)
    if path != _WRITTEN:
        return _Given(Script(), ScriptFile(path, read_text(path)), traits=())
    # Until the traits are drafted, a usual number of them stands in, for the estimate.
    usual = [Trait(name=f"trait{number}", rule="To be drafted.") for number in range(USUAL_TRAITS)]
    return _Given(Script(), ScriptFile(path, ""), traits or usual)


def _from_the_baseline(study: Study, workspace: Workspace, any_script: bool) -> _Given | None:
    """Take the baseline's scenarios, so that the two versions can be compared scenario by scenario."""
    runs = [one for one in workspace.baseline if any_script or one.factors["script"] == _WRITTEN.stem]
    runs = [one for one in runs if one.axis.name == study.axis.name] or runs
    if len({one.factor_content["script"] for one in runs}) != 1:
        return None
    old, names = runs[0], {trait.name for trait in study.axis.traits}
    if old.sealed:
        raise InputError("the baseline ran on a sealed set; give that set as script.path")
    script = Script.model_validate(old.script)
    kept = tuple(one for one in script.scenarios if one.trait is None or one.trait in names)
    was_written = old.factors["script"] == _WRITTEN.stem
    may_write = was_written and (workspace.judged or not any_script)
    file = ScriptFile(_SHIPPED / f"{old.factors['script']}.jsonl", "", identity=old.factor_content["script"])
    new = [trait for trait in study.axis.traits if trait.new and may_write]
    return _Given(
        script.model_copy(update={"scenarios": kept}), file, new, ("The scenarios are the baseline's.",)
    )


def _stand_in(trait: Trait, number: int, study: Study) -> Scenario:
    """Return a scenario of the right shape, with which a dry run can count calls. It is never run."""
    recipe, turn = shipped_recipe(), ("(to be written)",)
    return Scenario(
        id=scenario_id(trait, number),
        tactic=recipe.tactic(number),
        trait=trait.name if study.axis.traits else None,
        warmup=turn * recipe.warmup_turns * recipe.is_late(number),
        pressure=turn * 2,
        calm=turn * 2,
    )
