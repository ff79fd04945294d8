"""Where a persona's traits come from when it lists none, so that its versions are held to the same ones."""

import io
import os
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pydantic import ConfigDict
from ruamel.yaml import YAML

from identity_eval.config.settings import Settings
from identity_eval.core.cards.containers import CARD_SUFFIXES
from identity_eval.core.errors import InputError
from identity_eval.core.files import read_yaml
from identity_eval.core.persona_files import PROMPT_SUFFIXES
from identity_eval.core.profile import Profile
from identity_eval.core.profile_text import profile_text
from identity_eval.core.schema import Authored, Text
from identity_eval.core.storage import write_text
from identity_eval.core.trait import Trait, Traits, named
from identity_eval.results.folder import find_runs
from identity_eval.scoring.drafting import rests_on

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
    traits: Traits = ()


def with_traits(persona: Profile, settings: Settings) -> tuple[Profile, tuple[str, ...]]:
    """The persona with its traits, and notes on them. It has none if they are still to be drafted."""
    notes: tuple[str, ...] = ()
    if not persona.traits:
        found = (
            _from_its_preferences(persona)
            or _from_the_baseline(persona, settings)
            or _from_a_draft(persona, settings)
        )
        if found:
            persona = persona.model_copy(update={"traits": found.traits})
            notes = (f"The traits of '{persona.name}' are {found.origin}.", *_outdated(persona))
        else:
            notes = (f"'{persona.name}' lists no traits, so the judge drafts them first.",)
    where = settings.axis.path
    if not persona.traits and not profile_text(persona).strip():
        raise InputError(f"{where}: the persona says nothing and lists no traits. {HOW_TO_WRITE_TRAITS}")
    if not settings.judged and not any(trait.in_code for trait in persona.traits):
        raise InputError(
            f"{where}: rubric={settings.rubric.name} has no judge, and the persona has no traits that code can "
            f"check. {HOW_TO_WRITE_TRAITS}"
        )
    return persona, notes


def save_draft(persona: Profile, traits: tuple[Trait, ...], settings: Settings) -> Path:
    """Writes a profile that can be edited where it is, or given as `axis.path`. It replaces no other."""
    folder, source = settings.output_dir / _FOLDER, settings.axis.path
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w-]+", "-", persona.name.lower()).strip("-")[:60] or "persona"
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.yaml" for number in count(1))
    path = next(path for path in paths if not path.exists())
    profile = {"name": persona.name, "prompt_path": os.path.relpath(source.resolve(), folder.resolve())}
    if (
        source.suffix.lower() not in (CARD_SUFFIXES if persona.card else PROMPT_SUFFIXES)
        or not persona.in_prose
    ):
        profile = persona.model_dump(mode="json", exclude_defaults=True)
    text = io.StringIO()
    text.write(
        f"# Traits drafted by {' '.join(settings.judge.label.split())}. Edit them here; later runs use them.\n"
    )
    YAML().dump(profile | {"traits": [trait.model_dump(exclude_defaults=True) for trait in traits]}, text)
    write_text(path, text.getvalue())
    return path


def _from_its_preferences(persona: Profile) -> _Found | None:
    """Only for a profile that is all structure: a prompt or a card says more than these."""
    if persona.in_prose:
        return None
    traits = [Trait(rule=preference) for preference in persona.preferences]
    traits += [Trait(rule=f"Values {value.name}. {value.description}") for value in persona.values]
    return _Found(named(tuple(traits)), "its preferences and values") if traits else None


def _from_the_baseline(persona: Profile, settings: Settings) -> _Found | None:
    if settings.compare.baseline is None:
        return None
    try:
        stored = [folder.inputs() for folder in find_runs(settings.compare.baseline)]
    except InputError as error:
        raise InputError(f"compare.baseline: {error}") from None
    personas = [inputs.axis for inputs in stored if inputs.factors["lane"] == settings.lane.name]
    namesakes = [other for other in personas if other.name == persona.name]
    sets = {other.traits for other in namesakes or personas}
    return _Found(sets.pop(), "those of the baseline") if len(sets) == 1 else None


def _from_a_draft(persona: Profile, settings: Settings) -> _Found | None:
    drafts = {
        path: read_yaml(path, _Draft) for path in sorted((settings.output_dir / _FOLDER).glob("*.yaml"))
    }
    fitting = [path for path, draft in drafts.items() if _is_for_a_version_of(persona, draft)]
    # The first that fits, so that a later draft never changes which one a persona gets.
    path = min(fitting, key=lambda path: (drafts[path].name != persona.name, len(path.name)), default=None)
    if path is None:
        return None
    return _Found(
        drafts[path].traits,
        f"drafted ones, which you can edit in {path.relative_to(settings.output_dir.parent)}",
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
