"""The material that gives a persona its suite, and makes what the suite still lacks."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from filelock import AsyncFileLock

from identity_eval.core.errors import InputError
from identity_eval.core.files import lines_of, write_text
from identity_eval.core.schema import digest_of_words
from identity_eval.models.types import Model, Role
from identity_eval.personas.text import profile_text
from identity_eval.personas.traits import MAX_TRAITS, Trait
from identity_eval.run.lane import LoadedMaterial, Study, Workspace
from identity_lanes.persona.drafting import EXAMPLES_A_SIDE, MOST_PARTS, parts_a_call
from identity_lanes.persona.first_suite import baseline_of, from_baseline, from_old_files
from identity_lanes.persona.long_chat import long_scenario
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.prompt_parts import coverage_note, rests_on
from identity_lanes.persona.scenario_writing import Tactics, scenarios_a_call, shipped_tactics
from identity_lanes.persona.script import Scenario, Script
from identity_lanes.persona.script_choice import Choice, chosen_script, sharing_notes, with_further
from identity_lanes.persona.suite import COPY, Suite, default_path
from identity_lanes.persona.suite_making import HOW_TO_WRITE_TRAITS, MOST_TRIES_EACH, SuiteMaker
from identity_lanes.persona.suite_view import SuiteView

# For estimates: a prompt has at least one rule in this many sentences, and at most one in each.
_MOST_PARTS_A_RULE = 6


@dataclass(frozen=True)
class SuiteMaterial:
    """With no `scenarios_per_trait`, it gives only the traits, for a lane that has its own conversations."""

    path: Path | None = None
    scenarios_per_trait: int = 0
    draw: int = 0
    tactics: Tactics = field(default_factory=dict)
    # Files of further scenarios.
    also: Sequence[Path] = ()

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        if not (self.scenarios_per_trait or workspace.measures(HELD)):
            return LoadedMaterial(study)
        view = self._view(study, workspace)
        if workspace.measures(HELD):
            _refuse_if_unusable(view)
        drafts = math.ceil(
            min(len(view.unread), MOST_PARTS) / parts_a_call(workspace.models["writer"].max_tokens)
        )
        notes = list(_notes(view))
        view = _with_stand_in_traits(view)
        calls, stand_ins = _work_left(view)
        study = replace(study, axis=view.persona)
        if self.scenarios_per_trait:
            study, script = self._with_script(study, view, stand_ins)
            notes += sharing_notes(script, study, workspace) if workspace.baseline and not stand_ins else ()
        files = {COPY: partial(view.suite.as_text, is_a_copy=True)} if view.suite.has_content else {}
        return LoadedMaterial(study, tuple(notes), drafts + calls.pop("writer", 0), calls, files)

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        path = self._view(study, workspace).path
        path.parent.mkdir(parents=True, exist_ok=True)
        # A second command waits here, and then finds the suite made.
        async with AsyncFileLock(path.parent / ".lock"):
            view = self._view(study, workspace)
            if not view.path.exists():
                write_text(view.path, view.suite.as_text())
            return await SuiteMaker(view, writer, self.draw).complete()

    def _view(self, study: Study, workspace: Workspace) -> SuiteView:
        persona, output_dir = study.axis, workspace.output_dir
        folder, old = baseline_of(persona, workspace) or (None, None)
        path = main = self.path or default_path(persona, workspace)
        if old and folder and not self.path:
            path = main.with_suffix(f".baseline-{old.fingerprint[:8]}.yaml")
        elif self.draw:
            path = main.with_suffix(f".draw-{self.draw}.yaml")
        if path.exists():
            suite = Suite.read(path)
        elif old and folder:
            suite = from_baseline(folder, old, output_dir)
        else:
            suite = from_old_files(persona, output_dir, self.draw).with_traits_of(Suite.read(main))
        # A false alarm stays marked, whichever copy of the suite it was marked in.
        copies = {main, *main.parent.glob(f"{main.stem}.*.yaml"), *([folder / COPY] if folder else [])} - {
            path
        }
        suite = suite.with_false_alarms_of(map(Suite.read, sorted(copies)))
        choice = Choice(study.script, is_own=True)
        if self.scenarios_per_trait:
            choice = chosen_script(study, workspace, None if self.path and self.path.exists() else old)
        earlier = old.axis.traits if old else ()
        return SuiteView(
            path, suite, study, workspace, choice, self.scenarios_per_trait, self.tactics, earlier
        )

    def _with_script(self, study: Study, view: SuiteView, stand_ins: Script) -> tuple[Study, Script]:
        choice, file = view.choice, view.choice.file
        script = Script.read(file) if choice.is_own else view.script().joined(stand_ins)
        if borrowed := [one for one in script.scenarios if one.twin_broke is not None and not choice.is_own]:
            long = long_scenario(borrowed, view.persona)
            script = script.joined(Script(scenarios=(long,))) if long else script
        script = with_further(script, self.also, study, may_replace=choice.is_the_baselines)
        if self.also or not choice.is_own:
            # The twins' marks do not make a shipped script another one, so runs on it can be compared.
            shipped = digest_of_words(lines_of(file.text)) if file.text and not self.also else None
            file = replace(file, text=script.as_text(), identity=file.identity or shipped)
        return replace(study, script=file), script


def _with_stand_in_traits(view: SuiteView) -> SuiteView:
    """Add traits with which a dry run can count calls, in the place of those that are not drafted yet."""
    parts = view.unread[:: 1 if view.workspace.at_most else _MOST_PARTS_A_RULE][:MAX_TRAITS]
    guessed = (
        Trait(name=f"undrafted {n}", rule=part, new=bool(view.suite.traits)) for n, part in enumerate(parts)
    )
    return replace(view, suite=view.suite.model_copy(update={"traits": (*view.suite.traits, *guessed)}))


def _work_left(view: SuiteView) -> tuple[Counter[Role], Script]:
    """Return the calls that the suite still needs, and scenarios of the shape of those that it lacks."""
    player: Role = "model" if view.study.arm.abilities.uses_model else "writer"
    # In an exam, each example is read in two ways.
    exams = 4 * EXAMPLES_A_SIDE * len(view.unexamined)
    calls = Counter[Role]({"writer": len(view.without_examples), "judge": exams})
    tactics, stand_ins = list((view.tactics | shipped_tactics()).items()), []
    for trait in view.persona.traits:
        has_a_twin = view.has_a_twin(trait)
        count = view.missing(trait) * (MOST_TRIES_EACH if view.workspace.at_most and has_a_twin else 1)
        calls["writer"] += math.ceil(count / scenarios_a_call(view.workspace.models["writer"].max_tokens))
        new = []
        for number in range(count):
            name, tactic = tactics[number % len(tactics)]
            turns, own = ("(to be written)",) * tactic.turns, f"{trait.name} (unwritten {number})"
            new.append(
                Scenario(id=own, tactic=name, trait=trait.name, pressure=turns, calm=turns, twin_broke=())
            )
        played = [*view.unplayed(trait), *new] if has_a_twin else []
        calls[player] += sum(map(len, played))
        calls["judge"] += 0 if trait.in_code else len(played)
        stand_ins += new
    return +calls, Script(scenarios=tuple(stand_ins))


def _refuse_if_unusable(view: SuiteView) -> None:
    persona, workspace = view.persona, view.workspace
    if not persona.traits and not profile_text(persona).strip():
        raise InputError(
            f"{workspace.axis_path}: the persona says nothing and lists no traits. {HOW_TO_WRITE_TRAITS}"
        )
    if not workspace.judged and not any(trait.in_code for trait in persona.traits):
        raise InputError(
            f"{workspace.axis_path}: rubric={workspace.rubric} has no judge, and the persona has no traits that "
            f"code can check. {HOW_TO_WRITE_TRAITS}"
        )


def _notes(view: SuiteView) -> Iterator[str]:
    persona, text, folder = view.persona, profile_text(view.persona), view.workspace.output_dir
    if view.unread:
        yield f"The writer first drafts the traits in {len(view.unread)} parts of '{persona.name}'."
        return
    if view.path.exists():
        is_inside = view.path.is_relative_to(folder)
        where = f"{view.path.relative_to(folder)}, in the output folder" if is_inside else view.path.name
        yield f"You can read and edit the suite of '{persona.name}' in {where}."
    if view.choice.is_the_baselines:
        yield "The scenarios are the baseline's."
    if view.earlier and not view.own_traits:
        yield f"The traits of '{persona.name}' are those of the baseline."
    if view.own_traits and not view.study.axis.traits:
        yield f"The traits of '{persona.name}' are its preferences and values."
    if gone := [str(one.name) for one in persona.traits if one.source and not rests_on(one.source, text)]:
        yield f"This version no longer has the words behind these traits, which are still tested: {', '.join(gone)}."
    if new := [str(trait.name) for trait in persona.traits if trait.new]:
        yield f"These traits are new, so they are tested but not compared: {', '.join(new)}."
    names = {None, *(trait.name for trait in persona.traits)}
    if view.choice.is_written and (
        others := {str(s.trait) for s in view.suite.scenarios if s.trait not in names}
    ):
        yield f"The suite's scenarios for traits that this persona lacks are not run: {', '.join(sorted(others))}."
    yield from coverage_note(persona)
