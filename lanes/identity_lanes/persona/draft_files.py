"""Drafted traits on disk, where a person can edit them."""

import io
import os
import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ConfigDict
from ruamel.yaml import YAML

from identity_eval.api import (
    Authored,
    Profile,
    Text,
    Trait,
    TraitList,
    Workspace,
    digest,
    profile_text,
    read_yaml,
    words,
    write_text,
)
from identity_lanes.persona.prompt_parts import rests_on

_FOLDER = "traits"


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
