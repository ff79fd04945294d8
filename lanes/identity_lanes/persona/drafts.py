"""Where a persona's traits come from when it lists none, so that its versions are held to the same ones."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from pydantic import ConfigDict
from ruamel.yaml import YAML

from identity_eval.api import (
    Authored,
    InputError,
    LoadedMaterial,
    Model,
    Profile,
    Study,
    Text,
    Trait,
    TraitList,
    Workspace,
    named_traits,
    profile_text,
    read_yaml,
    write_text,
)
from identity_lanes.persona.drafting import draft_traits, rests_on

HOW_TO_WRITE_TRAITS = """\
Write them in a profile, and give that as axis.path:

  name: my_persona
  prompt_path: PROMPT_OR_CARD
  traits:
    - Never promises a refund.                                 # read by the judge
    - {name: brief, rule: Keeps it short., max_words: 80}      # checked in code, as are `matches` and `avoids`"""

_FOLDER = "traits"


@dataclass(frozen=True)
class _Found:
    traits: tuple[Trait, ...]
    origin: str


class _Draft(Authored):
    """A saved draft, which the user may have edited."""

    model_config = ConfigDict(extra="ignore")

    name: Text
    traits: TraitList = ()


class DraftedTraits:
    """The material that gives a persona traits if it lists none."""

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        persona, notes = with_traits(study.axis, workspace)
        return LoadedMaterial(replace(study, axis=persona), notes, writer_calls=0 if persona.traits else 1)

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        persona, label = study.axis, writer.config.label
        traits = await draft_traits(writer, profile_text(persona))
        if not traits:
            raise InputError(
                f"{workspace.axis_path}: {label} could not draft traits that rest on the persona's own "
                f"words. Choose a stronger writer=..., or do without one. {HOW_TO_WRITE_TRAITS}"
            )
        path = save_draft(persona, traits, workspace, label)
        listed = [f'- {trait.name}: {trait.rule} (from "{trait.source}")' for trait in traits]
        return [f"{label} drafted these traits for '{persona.name}'. Edit them in {path}", *listed]


def with_traits(persona: Profile, workspace: Workspace) -> tuple[Profile, tuple[str, ...]]:
    """The persona with its traits, and notes on them. It has none if they are still to be drafted."""
    notes: tuple[str, ...] = ()
    if not persona.traits:
        found = (
            _from_its_preferences(persona)
            or _from_the_baseline(persona, workspace)
            or _from_a_draft(persona, workspace)
        )
        if found:
            persona = persona.model_copy(update={"traits": found.traits})
            notes = (f"The traits of '{persona.name}' are {found.origin}.", *_outdated(persona))
        else:
            notes = (f"'{persona.name}' lists no traits, so the judge drafts them first.",)
    where = workspace.axis_path
    if not persona.traits and not profile_text(persona).strip():
        raise InputError(f"{where}: the persona says nothing and lists no traits. {HOW_TO_WRITE_TRAITS}")
    if not workspace.judged and not any(trait.in_code for trait in persona.traits):
        raise InputError(
            f"{where}: rubric={workspace.rubric} has no judge, and the persona has no traits that code can "
            f"check. {HOW_TO_WRITE_TRAITS}"
        )
    return persona, notes


def save_draft(persona: Profile, traits: tuple[Trait, ...], workspace: Workspace, writer: str) -> Path:
    """Writes a profile that can be edited where it is, or given as `axis.path`. It replaces no other."""
    folder, source = workspace.output_dir / _FOLDER, workspace.axis_path
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w-]+", "-", persona.name.lower()).strip("-")[:60] or "persona"
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.yaml" for number in count(1))
    path = next(path for path in paths if not path.exists())
    profile = {"name": persona.name, "prompt_path": os.path.relpath(source.resolve(), folder.resolve())}
    if not persona.in_prose or not _is_prompt_or_card(source, persona):
        profile = persona.model_dump(mode="json", exclude_defaults=True)
    text = io.StringIO()
    text.write(f"# Traits drafted by {' '.join(writer.split())}. Edit them here; later runs use them.\n")
    YAML().dump(profile | {"traits": [trait.model_dump(exclude_defaults=True) for trait in traits]}, text)
    write_text(path, text.getvalue())
    return path


def _from_its_preferences(persona: Profile) -> _Found | None:
    """Only for a profile that is all structure: a prompt or a card says more than these."""
    if persona.in_prose:
        return None
    traits = [Trait(rule=preference) for preference in persona.preferences]
    traits += [Trait(rule=f"Values {value.name}. {value.description}") for value in persona.values]
    return _Found(named_traits(tuple(traits)), "its preferences and values") if traits else None


def _from_the_baseline(persona: Profile, workspace: Workspace) -> _Found | None:
    personas = [inputs.axis for inputs in workspace.baseline]
    namesakes = [other for other in personas if other.name == persona.name]
    sets = {other.traits for other in namesakes or personas}
    return _Found(sets.pop(), "those of the baseline") if len(sets) == 1 else None


def _from_a_draft(persona: Profile, workspace: Workspace) -> _Found | None:
    drafts = {
        path: read_yaml(path, _Draft) for path in sorted((workspace.output_dir / _FOLDER).glob("*.yaml"))
    }
    fitting = [path for path, draft in drafts.items() if _is_for_a_version_of(persona, draft)]
    # The first that fits, so that a later draft never changes which one a persona gets.
    path = min(fitting, key=lambda path: (drafts[path].name != persona.name, len(path.name)), default=None)
    if path is None:
        return None
    return _Found(
        drafts[path].traits,
        f"drafted ones, which you can edit in {path.relative_to(workspace.output_dir.parent)}",
    )


def _is_for_a_version_of(persona: Profile, draft: _Draft) -> bool:
    """A file's name alone does not tell, since many are called prompt.md."""
    text = profile_text(persona)
    standing = [rests_on(trait.source, text) for trait in draft.traits if trait.source]
    if draft.name == persona.name:
        return bool(draft.traits) and (any(standing) or not standing)
    return 2 * sum(standing) > len(standing)


def _outdated(persona: Profile) -> tuple[str, ...]:
    text = profile_text(persona)
    gone = [str(trait.name) for trait in persona.traits if trait.source and not rests_on(trait.source, text)]
    return (f"This version no longer has the words behind these traits: {', '.join(gone)}.",) if gone else ()


def _is_prompt_or_card(path: Path, persona: Profile) -> bool:
    return path.suffix.lower() in ((".json", ".png", ".charx") if persona.card else (".txt", ".md"))
