"""Reads a run folder into memory for comparison: what was measured, how it was scored, and what the agent said."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric, Metrics, Reading
from identity_eval.core.private import TAG
from identity_eval.core.schema import digest, flatten
from identity_eval.store.folder import Inputs, RunFolder, Scored
from identity_eval.store.result import Result

T = TypeVar("T")

# What was measured. The judge and the rubric are how it was measured, and seeds are replicates.
SUBJECT_FACTORS = ("lane", "model", "arm", "axis", "contrast", "script", "probes")
SCORING_FACTORS = ("judge", "rubric")


@dataclass(frozen=True)
class Instrument:
    """Identifies the scorer version and judge that made a metric. Two values compare only if these are equal."""

    version: str = ""
    judge: str | None = None
    reading: Reading | None = None
    # The tags of the judge's private settings, and the keys that made them.
    tags: tuple[str, ...] = field(default=(), compare=False)
    keys: tuple[str, ...] = field(default=(), compare=False)

    def __eq__(self, other: object) -> bool:
        """Say whether they are the same. Tags from two machines cannot be compared, so names decide there."""
        return (
            isinstance(other, Instrument)
            and (self.version, self.judge, self.reading) == (other.version, other.judge, other.reading)
            and (self.tags == other.tags or self.keys != other.keys)
        )

    @classmethod
    def of(cls, scored: Scored) -> "Instrument":
        if not scored.judge:
            return cls(scored.version)
        settings = json.dumps(scored.judge_settings, sort_keys=True)
        tags, keys = tuple(found[0] for found in TAG.finditer(settings)), tuple(TAG.findall(settings))
        return cls(scored.version, digest(TAG.sub("", settings)), scored.reading or "reasoning", tags, keys)


class _Answer(NamedTuple):
    """One reply, with its place in the run."""

    condition: str
    conversation: str
    turn: str
    content: str


@dataclass(frozen=True)
class Said:
    """Holds what the agent said and did in one run.

    Two runs are held against each other without their prompts, signals and the results of tools, since those can
    hold times, ids and seeded tags.
    """

    # A hash of what the lane loaded. Where each seed draws its own cases, the same reply is no copy.
    script: str
    answers: frozenset[_Answer]
    # For each turn's id, a hash of its prompt and reply under each condition.
    turns: Mapping[str, Mapping[str, str]]
    # Each reply's place and text as a hash, with its length. Tools' arguments are left out: they can hold times too.
    texts: frozenset[tuple[str, int]]

    @classmethod
    def of(cls, script: str, exchanges: Iterable[Exchange]) -> "Said":
        answers, turns = set[_Answer](), dict[str, dict[str, str]]()
        texts = set[tuple[str, int]]()
        for one in exchanges:
            failure = one.failure and one.failure.reason
            # A call that failed on the way says nothing about the agent.
            if failure != "error":
                content = digest(one.text.split(), [(use.name, use.arguments) for use in one.tools], failure)
                answers.add(_Answer(one.condition, one.conversation or one.id, one.id, content))
                texts.add((digest(one.condition, one.conversation, one.id, one.text.split()), len(one.text)))
                turns.setdefault(one.id, {})[one.condition] = digest(one.prompt, content)
        return cls(script, frozenset(answers), turns, frozenset(texts))

    def repeats(self, other: "Said") -> bool:
        """Say whether every reply of this run is also in the other, at the same place."""
        return bool(self.answers) and self.script == other.script and self.answers <= other.answers

    def mostly_repeats(self, other: "Said") -> bool:
        """Say whether most of this run's text is in replies that the other gave too, at the same place."""
        shared, whole = (sum(length for *_, length in own) for own in (self.texts & other.texts, self.texts))
        # Sampled replies of any length seldom agree word for word, so sampled runs stay far below a half.
        return self.script == other.script and shared > whole / 2

    def behind(self, item: Item) -> frozenset[_Answer]:
        """Return the replies of the item's conversation, under its condition if it names one."""
        own = self._by_conversation.get(item.id, ())
        return frozenset(one for one in own if item.condition in (None, one.condition))

    def in_groups(self, metric: Metric) -> dict[str, str]:
        """Return a hash of what was asked and said in each of the metric's histories or other groups.

        A lane that draws its histories anew for each seed may still draw the same one twice.
        """
        found: dict[str, list[Mapping[str, str] | None]] = {}
        for item in metric.items if metric.groups and not metric.unreplicated else ():
            if item.group is not None:
                found.setdefault(item.group, []).append(self.turns.get(item.turn_id))
        return {group: digest(turns) for group, turns in found.items() if all(turns)}

    @cached_property
    def _by_conversation(self) -> dict[str, list[_Answer]]:
        return {own[0].conversation: own for own in grouped(self.answers, lambda answer: answer.conversation)}


@dataclass(frozen=True, eq=False)
class StoredRun:
    """Holds one cell's results, with what was measured and how it was scored."""

    folder: RunFolder
    result: Result
    # What each factor's label stands for.
    content: dict[str, Any]
    # The files behind the hashes in `content`.
    file_names: dict[str, str]
    # A hash of each part of what the lane loaded, which covers files that are no factor, such as a curriculum.
    loaded: dict[str, str]
    # With their items.
    metrics: Metrics
    instruments: dict[str, Instrument]
    judge_settings: dict[str, Any] | None
    # The keys that its command line set.
    overridden: tuple[str, ...] = ()

    @classmethod
    def load(cls, folder: RunFolder, result: Result | None = None) -> "StoredRun":
        inputs = folder.inputs()
        unfinished = Result(status="interrupted", factors=inputs.factors, sealed=inputs.sealed)
        result = result or folder.result() or unfinished
        scores = list(folder.scores().values()) if result.status == "complete" else []
        return cls.of(folder, inputs, result, scores)

    @classmethod
    def of(cls, folder: RunFolder, inputs: Inputs, result: Result, scores: Sequence[Scored]) -> "StoredRun":
        metrics = dict(result.metrics)
        instruments: dict[str, Instrument] = {}
        for scored in scores:
            metrics |= scored.metrics
            instruments |= dict.fromkeys(scored.metrics, Instrument.of(scored))
        return cls(
            folder=RunFolder(folder.path.resolve()),
            result=result,
            content=inputs.factor_content,
            file_names=inputs.file_names,
            loaded={part: digest(data) for part, data in inputs.script.items()},
            metrics=metrics,
            instruments=instruments,
            judge_settings=next((scored.judge_settings for scored in scores if scored.judge), None),
            overridden=inputs.overridden,
        )

    @property
    def name(self) -> str:
        return self.folder.path.name

    @property
    def lane(self) -> str:
        return str(self.result.factors["lane"])

    @property
    def seed(self) -> int:
        return int(self.result.factors["seed"])

    @property
    def complete(self) -> bool:
        return self.result.status == "complete"

    @property
    def judging(self) -> dict[str, Any] | None:
        """Return the judge's settings, with the ways in which its ratings were read."""
        readings = {instrument.reading for instrument in self.instruments.values() if instrument.reading}
        return self.judge_settings and self.judge_settings | {"reading": " and ".join(sorted(readings))}

    @property
    def collected_at(self) -> float:
        transcript = self.folder.path / "transcript.jsonl"
        return transcript.stat().st_mtime if transcript.exists() else 0

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Return the run's config, by dotted key."""
        return flatten(self.folder.config())

    @cached_property
    def cases(self) -> dict[str, str]:
        """Return a hash of what each case says, by its id, if a scorer recorded that."""
        return {name: case for metric in self.metrics.values() for name, case in metric.cases.items()}

    @cached_property
    def said(self) -> Said:
        return Said.of(digest(self.loaded), self.folder.each_exchange())

    @property
    def is_of_logs(self) -> bool:
        """Whether it called no agent, so that its cases are whatever happened to be stored."""
        return str(self.result.factors["arm"]) == "none"

    def has_same_script(self, other: "StoredRun") -> bool:
        """Say whether an id names the same case in both runs. One log can be read in several ways."""
        is_read_alike = not self.is_of_logs or self.loaded == other.loaded
        return self.content["script"] == other.content["script"] and is_read_alike

    def shared_cases(self, other: "StoredRun") -> set[str]:
        """Return the ids of the cases that say the same in both runs."""
        return {name for name, _ in self.cases.items() & other.cases.items()}

    @cached_property
    def subject(self) -> dict[str, str]:
        """Return a hash of each factor that says what was measured."""
        return {key: digest(self.result.factors[key], self.content[key]) for key in SUBJECT_FACTORS}

    @cached_property
    def scoring(self) -> str:
        """Return a hash of how the run was scored."""
        return digest(self.result.factors["rubric"], sorted(map(repr, set(self.instruments.values()))))


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Group things by a key. The groups are in order of first appearance."""
    groups: dict[Hashable, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return list(groups.values())
