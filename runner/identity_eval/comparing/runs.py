"""Stored runs, and the variants that they replicate."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from identity_eval.core.metric import Metrics
from identity_eval.core.schema import digest
from identity_eval.results.folder import RunFolder
from identity_eval.results.result import Result

T = TypeVar("T")

# What was measured. The judge and the rubric are how it was measured, and seeds are replicates.
SUBJECT_FACTORS = ("lane", "model", "arm", "axis", "contrast", "script", "probes")


@dataclass(frozen=True)
class Instrument:
    """What made a metric. Two values are comparable only if this is equal."""

    version: str = ""
    judge: str | None = None


@dataclass(frozen=True, eq=False)
class StoredRun:
    folder: RunFolder
    result: Result
    # What each factor's label stands for.
    content: dict[str, Any]
    # A hash of all that the lane loaded, which covers files that are no factor, such as a curriculum.
    loaded: str
    # With their items.
    metrics: Metrics
    instruments: dict[str, Instrument]
    judge_settings: dict[str, Any] | None

    @classmethod
    def load(cls, folder: RunFolder, result: Result | None = None) -> "StoredRun":
        inputs = folder.inputs()
        unfinished = Result(status="interrupted", factors=inputs.factors, sealed=inputs.sealed)
        result = result or folder.result() or unfinished
        scores = folder.scores().values() if result.status == "complete" else ()
        instruments = {
            name: Instrument(scored.version, digest(scored.judge_settings) if scored.judge else None)
            for scored in scores
            for name in scored.metrics
        }
        return cls(
            folder=RunFolder(folder.path.resolve()),
            result=result,
            content=inputs.factor_content,
            loaded=digest(inputs.script),
            metrics=result.metrics | {name: m for scored in scores for name, m in scored.metrics.items()},
            instruments=instruments,
            judge_settings=next((scored.judge_settings for scored in scores if scored.judge), None),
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

    @cached_property
    def subject(self) -> dict[str, str]:
        return {key: digest(self.result.factors[key], self.content[key]) for key in SUBJECT_FACTORS}

    @cached_property
    def scoring(self) -> str:
        return digest(self.result.factors["rubric"], sorted(map(repr, set(self.instruments.values()))))


@dataclass(frozen=True, eq=False)
class Variant:
    """Complete runs that differ only in their seed."""

    runs: tuple[StoredRun, ...]
    # Set only where runs with the same factors cannot be replicates of each other.
    origin: str = ""

    @property
    def first(self) -> StoredRun:
        return self.runs[0]

    @cached_property
    def metric_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for run in self.runs for name in run.metrics))

    def instrument(self, metric: str) -> Instrument:
        return next((run.instruments[metric] for run in self.runs if metric in run.instruments), Instrument())


def variants_of(runs: Iterable[StoredRun]) -> list[Variant]:
    alike = grouped((run for run in runs if run.complete), lambda run: (*run.subject.values(), run.scoring))
    return [variant for group in alike for variant in _replicates(group)]


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Groups in order of first appearance."""
    groups: dict[Hashable, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return list(groups.values())


def _replicates(runs: Sequence[StoredRun]) -> list[Variant]:
    """A seed that was run twice is not two replicates, and neither are runs whose data files changed."""
    seeds = {run.seed for run in runs}
    by_folder = len(seeds) < len(runs) and len({run.folder.path.parent for run in runs}) > 1
    # Some lanes load other data for each seed. Then a difference in it says nothing.
    versions = len({run.loaded for run in runs})
    loads = {(run.seed, run.loaded) for run in runs}
    by_data = versions > 1 and (len(loads) > versions or len(loads) > len(seeds))
    seen: Counter[tuple[str, int]] = Counter()
    origins: dict[str, list[StoredRun]] = {}
    parents = {run.folder.path.parent for run in runs}
    short = len({parent.name for parent in parents}) == len(parents)
    for run in runs:
        parent = run.folder.path.parent
        parts = [parent.name if short else str(parent)] * by_folder + [f"data#{run.loaded[:6]}"] * by_data
        seen[key := (" ".join(parts), run.seed)] += 1
        parts += [f"repeat {seen[key]}"] * (seen[key] > 1)
        origins.setdefault(" ".join(parts), []).append(run)
    return [Variant(tuple(group), origin) for origin, group in origins.items()]
