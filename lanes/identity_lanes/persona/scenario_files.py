"""Written scenarios on disk: an ordinary script, and beside it a record of what it was written for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from identity_eval.api import Frozen, Profile, ScriptFile, Trait, digest, read_text, read_yaml, write_text
from identity_lanes.persona.draft_files import file_stem, part_key
from identity_lanes.persona.prompt_parts import parts_of
from identity_lanes.persona.scenario_writing import scenario_id
from identity_lanes.persona.script import Scenario, Script

_RECORD = ".record.json"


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
