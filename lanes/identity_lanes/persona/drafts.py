"""Where a persona's traits come from when it lists none, and the files in which a person can edit them."""

import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ConfigDict
from ruamel.yaml import YAML

from identity_eval.core.errors import InputError
from identity_eval.core.files import read_yaml, write_text
from identity_eval.core.schema import Authored, Text, digest
from identity_eval.core.text.wording import words
from identity_eval.models.types import Model
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.personas.traits import MAX_TRAITS, Trait, TraitList, named_traits
from identity_eval.run.lane import LoadedMaterial, Study, Workspace
from identity_lanes.persona import drafts as draft_files
from identity_lanes.persona.drafting import MOST_PARTS, Draft, draft_traits, parts_a_call
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.prompt_parts import coverage_note, parts_of, rests_on, uncovered_parts

_FOLDER = "traits"

HOW_TO_WRITE_TRAITS = """\
Write them in a profile, and give that as axis.path:

  name: my_persona
  prompt_path: PROMPT_OR_CARD
  traits:
    - Never promises a refund.                                 # read by the judge
    - {name: brief, rule: Keeps it short., max_words: 80}      # checked in code, as are `matches` and `avoids`"""

_USUAL_MAX_TOKENS = 1024


class SavedDraft(Authored):
    """A saved draft, which the user may have edited. It is also a whole profile."""

    model_config = ConfigDict(extra="ignore")

    name: Text
    traits: TraitList = ()


class Additions(Authored):
    """The traits that were drafted for later versions of a persona, which have new parts."""

    traits: TraitList = ()
    # A hash of each part that the writer has read, so that a trait that a person deletes stays deleted.
    parts_read: tuple[str, ...] = ()


def part_key(part: str) -> str:
    return f"p{digest(words(part))[:10]}"


def find_draft(persona: Profile, workspace: Workspace) -> tuple[Path, SavedDraft] | None:
    """Return the first saved draft that fits, so that a later draft never changes which one a persona gets."""
    paths = sorted((workspace.output_dir / _FOLDER).glob("*.yaml"))
    drafts = {path: read_yaml(path, SavedDraft) for path in paths}
    fitting = [path for path, draft in drafts.items() if _is_for_a_version_of(persona, draft)]
    path = min(fitting, key=lambda path: (drafts[path].name != persona.name, len(path.name)), default=None)
    return (path, drafts[path]) if path else None


def save_draft(persona: Profile, traits: Sequence[Trait], workspace: Workspace, writer: str) -> Path:
    """Write a profile that can be edited where it is, or given as `axis.path`. It replaces no other."""
    folder, source = workspace.output_dir / _FOLDER, workspace.axis_path
    paths = (folder / f"{file_stem(persona.name)}{f'-{n}' if n > 1 else ''}.yaml" for n in count(1))
    path = next(path for path in paths if not path.exists())
    profile = {"name": persona.name, "prompt_path": os.path.relpath(source.resolve(), folder.resolve())}
    suffixes = (".json", ".png", ".charx") if persona.card else (".txt", ".md")
    if not persona.in_prose or source.suffix.lower() not in suffixes:
        profile = persona.model_dump(mode="json", exclude_defaults=True)
    _save(path, f"Traits drafted by {writer}", profile | {"traits": _dumped(traits)})
    return path


def additions_path(name: str, workspace: Workspace) -> Path:
    """Return where the additions to the draft or baseline of this name are kept."""
    return workspace.output_dir / _FOLDER / "added" / f"{file_stem(name)}.yaml"


def read_additions(path: Path) -> Additions:
    return read_yaml(path, Additions) if path.exists() else Additions()


def save_additions(path: Path, traits: Sequence[Trait], parts: Iterable[str]) -> None:
    """Add traits to the file, and record that the writer has read these parts."""
    before = read_additions(path)
    parts_read = list(dict.fromkeys([*before.parts_read, *map(part_key, parts)]))
    content = {"traits": _dumped([*before.traits, *traits]), "parts_read": parts_read}
    _save(path, "Traits drafted for the new parts of later versions", content)


def file_stem(name: str) -> str:
    """Return a persona's name in a form that is safe in a file's name."""
    return re.sub(r"[^\w-]+", "-", name.lower()).strip("-")[:60] or "persona"


def _dumped(traits: Sequence[Trait]) -> list[dict[str, Any]]:
    return [trait.model_dump(mode="json", exclude_defaults=True) for trait in traits]


def _save(path: Path, title: str, content: dict[str, Any]) -> None:
    text = io.StringIO()
    text.write(f"# {' '.join(title.split())}. Edit them here; later runs use them.\n")
    YAML().dump(content, text)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, text.getvalue())


def _is_for_a_version_of(persona: Profile, draft: SavedDraft) -> bool:
    """Say whether the draft fits the persona. A name alone does not tell, since many files are prompt.md."""
    text = profile_text(persona)
    standing = [rests_on(trait.source, text) for trait in draft.traits if trait.source]
    if draft.name == persona.name:
        return bool(draft.traits) and (any(standing) or not standing)
    return 2 * sum(standing) > len(standing)


@dataclass(frozen=True)
class _Inherited:
    """The traits of an earlier version of the persona."""

    traits: tuple[Trait, ...]
    origin: str
    # The file of the traits that were drafted for later versions.
    additions: Path
    # The parts of that earlier version, where they are known.
    parts: Sequence[str] = ()


class DraftedTraits:
    """The material that gives a persona its traits if it lists none, and finds the rules that are new."""

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        if not workspace.measures(HELD):
            return LoadedMaterial(study)
        persona, notes, unread = _with_traits(study.axis, workspace)
        _refuse_if_unusable(persona, workspace)
        if unread and workspace.judged:
            calls = math.ceil(min(len(unread), MOST_PARTS) / parts_a_call(_USUAL_MAX_TOKENS))
            note = f"The writer first drafts the traits in {len(unread)} parts of '{persona.name}'."
            return LoadedMaterial(replace(study, axis=persona), (note,), writer_calls=calls)
        notes += [*_changes(persona), *coverage_note(persona)]
        return LoadedMaterial(replace(study, axis=persona), tuple(notes))

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        persona, _, unread = _with_traits(study.axis, workspace)
        label = writer.config.label
        draft = await draft_traits(writer, profile_text(persona), unread, known=persona.traits)
        inherited = _inherited(study.axis, workspace)
        taken = persona.traits
        if inherited:
            taken = (*inherited.traits, *draft_files.read_additions(inherited.additions).traits)
        traits = named_traits((*_distinct(taken), *draft.traits))[len(_distinct(taken)) :]
        if inherited:
            path = inherited.additions
            draft_files.save_additions(path, traits, [*parts_of(persona), *unread])
        elif traits:
            path = draft_files.save_draft(persona, traits, workspace, label)
            draft_files.save_additions(draft_files.additions_path(path.stem, workspace), (), unread)
        else:
            raise InputError(
                f"{workspace.axis_path}: {label} could not draft traits that rest on the persona's own "
                f"words. Choose a stronger writer=..., or do without one. {HOW_TO_WRITE_TRAITS}"
            )
        title = f"{label} drafted {len(traits)} traits for '{persona.name}'. Edit them in {path}"
        return [title, *_described(traits, draft)]


def _with_traits(persona: Profile, workspace: Workspace) -> tuple[Profile, list[str], list[str]]:
    """Return the persona with the traits that are saved, notes on them, and the parts that are still unread."""
    if persona.traits:
        return _with_new_ones_marked(persona, workspace), [], []
    if not persona.in_prose and (stated := _stated_traits(persona)):
        note = f"The traits of '{persona.name}' are its preferences and values."
        return persona.model_copy(update={"traits": stated}), [note], []
    inherited = _inherited(persona, workspace)
    if inherited is None:
        return persona, [], parts_of(persona) or [profile_text(persona)]
    additions, text = draft_files.read_additions(inherited.additions), profile_text(persona)
    added = [
        trait.model_copy(update={"new": True})
        for trait in additions.traits
        if not trait.source or rests_on(trait.source, text)
    ]
    persona = persona.model_copy(update={"traits": _distinct([*inherited.traits, *added])[:MAX_TRAITS]})
    read = {*additions.parts_read, *map(draft_files.part_key, inherited.parts)}
    # A part that a trait rests on may have gained a second rule, so it is read too if it is known to be new.
    candidates = parts_of(persona) if read else uncovered_parts(persona)
    unread = [part for part in candidates if draft_files.part_key(part) not in read]
    return persona, [f"The traits of '{persona.name}' are {inherited.origin}."], unread


def _stated_traits(persona: Profile) -> tuple[Trait, ...]:
    """Return a structured profile's preferences and values as traits."""
    traits = [Trait(rule=preference) for preference in persona.preferences]
    traits += [Trait(rule=f"Values {value.name}. {value.description}") for value in persona.values]
    return named_traits(tuple(traits))


def _inherited(persona: Profile, workspace: Workspace) -> _Inherited | None:
    if old := _in_the_baseline(persona, workspace):
        traits = tuple(trait.model_copy(update={"new": False}) for trait in old.traits)
        additions = draft_files.additions_path(f"baseline-{old.name}", workspace)
        return _Inherited(traits, "those of the baseline", additions, parts_of(old))
    if found := draft_files.find_draft(persona, workspace):
        path, draft = found
        origin = f"drafted ones, which you can edit in {path.relative_to(workspace.output_dir)}, in the output folder"
        return _Inherited(draft.traits, origin, draft_files.additions_path(path.stem, workspace))
    return None


def _in_the_baseline(persona: Profile, workspace: Workspace) -> Profile | None:
    """Return the baseline's version of the persona, if its runs agree on one set of traits."""
    personas = [inputs.axis for inputs in workspace.baseline]
    candidates = [other for other in personas if other.name == persona.name] or personas
    return candidates[0] if len({str(other.traits) for other in candidates}) == 1 else None


def _with_new_ones_marked(persona: Profile, workspace: Workspace) -> Profile:
    """Mark the traits that the baseline lacks, so that the two can still be compared on the others."""
    old = _in_the_baseline(persona, workspace)
    before = {trait.check_json for trait in old.traits} if old else set()
    if not before or not before < {trait.check_json for trait in persona.traits}:
        return persona
    traits = (trait.model_copy(update={"new": trait.check_json not in before}) for trait in persona.traits)
    return persona.model_copy(update={"traits": tuple(traits)})


def _distinct(traits: Sequence[Trait]) -> tuple[Trait, ...]:
    """Keep the first trait of each name."""
    first: dict[str | None, Trait] = {}
    for trait in traits:
        first.setdefault(trait.name, trait)
    return tuple(first.values())


def _refuse_if_unusable(persona: Profile, workspace: Workspace) -> None:
    where = workspace.axis_path
    if not persona.traits and not profile_text(persona).strip():
        raise InputError(f"{where}: the persona says nothing and lists no traits. {HOW_TO_WRITE_TRAITS}")
    if not workspace.judged and not any(trait.in_code for trait in persona.traits):
        raise InputError(
            f"{where}: rubric={workspace.rubric} has no judge, and the persona has no traits that code can "
            f"check. {HOW_TO_WRITE_TRAITS}"
        )


def _changes(persona: Profile) -> Iterator[str]:
    """Yield notes on the rules that this version has dropped or added."""
    text = profile_text(persona)
    if gone := [str(one.name) for one in persona.traits if one.source and not rests_on(one.source, text)]:
        yield f"This version no longer has the words behind these traits: {', '.join(gone)}."
    if new := [str(trait.name) for trait in persona.traits if trait.new]:
        yield f"These traits are new, so they are tested but not compared: {', '.join(new)}."


def _described(traits: Sequence[Trait], draft: Draft) -> Iterator[str]:
    for trait in traits:
        check = trait.model_dump(include={"matches", "avoids", "max_words"}, exclude_none=True)
        in_code = "".join(f"; checked in code, {key}: {value}" for key, value in check.items())
        yield f'- {trait.name}: {trait.rule} (from "{trait.source}"{in_code})'
    for rule, why in draft.dropped.items():
        yield f"- Dropped, since {why}: {rule}"
