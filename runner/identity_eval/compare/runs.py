"""Reads a run folder into memory for comparison."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from identity_eval.compare.copies import Said
from identity_eval.core.metric import Metrics, Reading
from identity_eval.core.schema import digest, flatten
from identity_eval.store.folder import Inputs, RunFolder, Scored
from identity_eval.store.result import Result

T = TypeVar("T")

# What was measured. The judge and the rubric are how it was measured, and seeds are replicates.
SUBJECT_FACTORS = ("lane", "model", "arm", "axis", "contrast", "script", "probes")
SCORING_FACTORS = ("judge", "rubric")


@dataclass(frozen=True)
class Instrument:
    """Identifies the scorer version and judge that made a metric.

    Two values can be compared only if these are equal.
    """

    version: str = ""
    judge: str | None = None
    reading: Reading | None = None

    @classmethod
    def of(cls, scored: Scored) -> "Instrument":
        if not scored.judge:
            return cls(scored.version)
        return cls(scored.version, digest(scored.judge_settings), scored.reading or "reasoning")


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
        return cls.of(
            folder, inputs, result, list(folder.scores().values()) if result.status == "complete" else []
        )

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
