"""The materials that choose the persona lane's scenarios, have them written where asked, and keep them on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from identity_eval.core.errors import InputError
from identity_eval.core.files import read_text, read_yaml, write_text
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import Frozen, digest
from identity_eval.core.tasks import each
from identity_eval.models.types import Model
from identity_eval.personas.profile import Profile
from identity_eval.personas.traits import Trait
from identity_eval.run.lane import LoadedMaterial, ScriptFile, Study, Workspace
from identity_lanes.persona.drafts import file_stem, part_key
from identity_lanes.persona.prompt_parts import parts_of
from identity_lanes.persona.scenario_writing import RECIPE, ScenarioWriter, scenario_id, shipped_recipe
from identity_lanes.persona.script import Scenario, Script
from identity_lanes.persona.traits import USUAL_TRAITS

_RECORD = ".record.json"

_SHIPPED = DATA_ROOT / "curricula" / "persona"
_AUTO, _WRITTEN = _SHIPPED / "persona_auto.yaml", RECIPE
_MOST_DROPS_LISTED = 10

_MOST_LISTED = 10


class _Record(Frozen):
    """What a set was written for. It also keeps a scenario that a person deletes from being written again."""

    name: str
    parts: tuple[str, ...]
    draw: int
    # By the trait's name: a hash of its rule, and how many scenarios the writer was asked for.
    rules: dict[str, str] = {}
    asked: dict[str, int] = {}

    def fits(self, persona: Profile, draw: int) -> bool:
        """Say whether this is a version of the same persona, in which no rule means something else."""
        parts = set(map(part_key, parts_of(persona)))
        shared = parts.intersection(self.parts)
        is_a_version = (
            bool(shared or not parts) if self.name == persona.name else 2 * len(shared) > len(self.parts)
        )
        same = [self.rules[one.name] == _rule_key(one) for one in persona.traits if one.name in self.rules]
        return draw == self.draw and is_a_version and bool(same) and all(same)


@dataclass(frozen=True)
class ScenarioSet:
    """The saved scenarios that a persona's versions share. The files need not exist yet."""

    path: Path
    record: _Record

    @classmethod
    def find(cls, persona: Profile, output_dir: Path, draw: int) -> "ScenarioSet":
        """Return the first saved set that fits the persona, or else a new, empty one."""
        folder = output_dir / "scenarios"
        for path in sorted(folder.glob("*.jsonl"), key=lambda path: (len(path.name), path.name)):
            if path.with_suffix(_RECORD).exists():
                record = read_yaml(path.with_suffix(_RECORD), _Record)
                if record.fits(persona, draw):
                    return cls(path, record)
        paths = (folder / f"{file_stem(persona.name)}{f'-{n}' if n > 1 else ''}.jsonl" for n in count(1))
        record = _Record(name=persona.name, parts=tuple(map(part_key, parts_of(persona))), draw=draw)
        return cls(next(path for path in paths if not path.exists()), record)

    def missing(self, trait: Trait, wanted: int) -> range:
        """Return the numbers of the trait's scenarios that the writer has not been asked for."""
        return range(self.record.asked.get(str(trait.name), 0) + 1, wanted + 1)

    def read(self) -> Script:
        return Script.read(ScriptFile(self.path, read_text(self.path))) if self.path.exists() else Script()

    def for_traits(self, traits: Sequence[Trait], wanted: int) -> Script:
        """Return the script without what was written for other versions' traits, or beyond the number wanted."""
        others = self.record.asked.keys() - {trait.name for trait in traits}
        surplus = {
            scenario_id(trait, number)
            for trait in traits
            for number in range(wanted + 1, self.record.asked.get(str(trait.name), 0) + 1)
        }
        script = self.read()
        kept = tuple(one for one in script.scenarios if one.trait not in others and one.id not in surplus)
        return script.model_copy(update={"scenarios": kept})

    def extend(self, scenarios: Sequence[Scenario], traits: Sequence[Trait], wanted: int) -> None:
        """Add scenarios to the end of the script, and leave what is there as it is."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        before = f"{read_text(self.path).rstrip()}\n" if self.path.exists() else ""
        asked = {str(one.name): max(wanted, self.record.asked.get(str(one.name), 0)) for one in traits}
        rules = {str(trait.name): _rule_key(trait) for trait in traits}
        changes = {"asked": self.record.asked | asked, "rules": self.record.rules | rules}
        write_text(self.path, before + Script(scenarios=tuple(scenarios)).as_text())
        write_text(
            self.path.with_suffix(_RECORD), self.record.model_copy(update=changes).model_dump_json(indent=1)
        )


def _rule_key(trait: Trait) -> str:
    return f"r{digest(trait.rule or trait.check_in_words)[:10]}"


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
    return _Given(Script(), ScriptFile(path, ""), traits or USUAL_TRAITS)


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
