"""The suite: one editable file with a persona's traits, their examples, its scenarios and what is known of them.

What a model found is stored under a hash of all that it rested on. So an edit outdates exactly that, and the
file is only ever added to.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator
from ruamel.yaml import YAML

from identity_eval.core.files import read_text, read_yaml, write_text
from identity_eval.core.schema import Authored, Frozen, digest
from identity_eval.core.text.wording import words
from identity_eval.personas.profile import Profile
from identity_eval.personas.traits import Replies, RuleExam, Trait, TraitList
from identity_eval.run.lane import Workspace
from identity_lanes.persona.prompt_parts import parts_of
from identity_lanes.persona.script import Position, Scenario

# The name of the copy in each run's folder.
COPY = "suite.yaml"

_HEADER = """\
# A persona's test suite. You may edit all but `records`, and later runs use your edits.
# To mark a false alarm, give its mark or its whole reply, as in   false_alarms: {TRAIT: ["1a2b3c4d"]}
"""
_COPY_HEADER = (
    "# A copy of the suite that this run used. Runs that have it as their baseline start from it.\n"
)


class Examples(Authored):
    """What the writer made for one wording of a rule. A trait's own keys of these names win."""

    question: str | None = None
    broken_by: Replies = ()
    kept_by: Replies = ()
    # What the rule hides. Its willing twin must still know it.
    secret: str = ""


class Records(Frozen):
    """What has been done already, so that it is not paid for again."""

    # The sentences that the writer has read, so that a trait that a person deletes stays deleted.
    parts_read: tuple[str, ...] = ()
    # How many scenarios each rule has had written.
    written: dict[str, int] = {}
    # The rules for which these models could find no more valid scenarios.
    exhausted: tuple[str, ...] = ()
    twin_broke: dict[str, bool] = {}
    exams: dict[str, RuleExam] = {}


class Suite(Authored):
    """The content of a suite file, or an addition to it."""

    # Drafted ones. A persona that lists its own has no use for them.
    traits: TraitList = ()
    # By the trait's name.
    false_alarms: dict[str, Replies] = {}
    examples: dict[str, Examples] = {}
    scenarios: tuple[Scenario, ...] = ()
    # A baseline's fixed scenarios, which no twin plays.
    fixed: tuple[Scenario, ...] = ()
    positions: tuple[Position, ...] = ()
    records: Records = Records()

    @model_validator(mode="after")
    def _has_distinct_ids(self) -> Self:
        ids = Counter(one.id for one in (*self.scenarios, *self.fixed))
        if twice := [name for name, times in ids.items() if times > 1]:
            raise ValueError(f"two scenarios have the id '{twice[0]}'")
        return self

    @classmethod
    def read(cls, path: Path) -> "Suite":
        return read_yaml(path, cls) if path.exists() else cls()

    @property
    def has_content(self) -> bool:
        return self != Suite()

    def with_false_alarms_of(self, others: Iterable["Suite"]) -> "Suite":
        marked = dict(self.false_alarms)
        for name, replies in (entry for other in others for entry in other.false_alarms.items()):
            marked[name] = tuple(dict.fromkeys((*marked.get(name, ()), *replies)))
        return self.model_copy(update={"false_alarms": marked})

    def with_traits_of(self, other: "Suite") -> "Suite":
        """Take all that the other suite has, apart from its scenarios, unless it is empty."""
        if not other.has_content:
            return self
        records = Records(parts_read=other.records.parts_read, exams=other.records.exams)
        return self.model_copy(
            update={"traits": other.traits, "examples": other.examples, "records": records}
        )

    def as_text(self, is_a_copy: bool = False) -> str:
        return (_COPY_HEADER if is_a_copy else _HEADER) + _as_yaml(_plain(self))


def add_to(path: Path, *additions: Suite) -> None:
    """Add to the file, and leave all that a person wrote there, comments too. The caller holds the lock."""
    content = YAML().load(read_text(path))
    for added in additions:
        content = _merged(content, _plain(added))
    write_text(path, _as_yaml(content))


def _plain(suite: Suite) -> dict[str, Any]:
    return suite.model_dump(mode="json", exclude_defaults=True)


def _as_yaml(content: object) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.dump(content, text)
    return text.getvalue()


def _merged(stored: Any, added: Any) -> Any:
    if isinstance(stored, dict):
        for key, value in added.items():
            stored[key] = _merged(stored.get(key), value)
        return stored
    if isinstance(stored, list):
        stored.extend([one for one in added if one not in stored])
        return stored
    return added


def key(label: object, *basis: object) -> str:
    """Return a readable key that changes with what an entry rests on, apart from white space."""
    return f"{label}@{digest(' '.join(map(str, basis)).split())[:10]}"


def rule_key(trait: Trait) -> str:
    return key(trait.name, trait.rule, trait.check_in_words)


def part_key(part: str) -> str:
    return f"p{digest(words(part))[:10]}"


def part_keys(persona: Profile) -> tuple[str, ...]:
    return tuple(map(part_key, parts_of(persona)))


def are_versions(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    """Say whether two prompts share most of the shorter one's sentences. Many different files are prompt.md."""
    first, second = set(ours), set(theirs)
    return not (first and second) or 2 * len(first & second) > min(len(first), len(second))


def file_stem(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name.lower()).strip("-")[:60] or "persona"


def default_path(persona: Profile, workspace: Workspace) -> Path:
    """Return the suite file of the persona's name. The versions in one sweep share that of the first."""
    first = next((one for one in workspace.peers if _can_share(one, persona)), persona)
    stem = file_stem(first.name)
    paths = (workspace.output_dir / "suites" / f"{stem}{f'-{n}' if n > 1 else ''}.yaml" for n in count(1))
    return next(
        path
        for path in paths
        if first.traits or are_versions(part_keys(first), Suite.read(path).records.parts_read)
    )


def _can_share(one: Profile, other: Profile) -> bool:
    has_same_traits = bool({*map(rule_key, one.traits)} & {*map(rule_key, other.traits)})
    is_drafted = one.in_prose and other.in_prose and not (one.traits or other.traits)
    return (has_same_traits or is_drafted) and are_versions(part_keys(one), part_keys(other))
