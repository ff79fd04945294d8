"""Groups the runs that are replicates of each other into variants, and chooses which variants to compare."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from identity_eval.compare.runs import SCORING_FACTORS, SUBJECT_FACTORS, Instrument, StoredRun, grouped
from identity_eval.core.schema import digest, flatten

T = TypeVar("T")

# By factor or dotted key, as in {"arm": "avf", "model.temperature": "0.7"}.
Levels = dict[str, str]

FACTORS = (*SUBJECT_FACTORS, *SCORING_FACTORS)
UNSET = "-"

# Past this many levels of a factor, each is set against the first only, so that the work stays linear.
_MOST_LEVELS_FOR_ALL_PAIRS = 5


@dataclass(frozen=True)
class Origin:
    """Says why runs with the same factors are not replicates. A field is set only if it tells such runs apart."""

    # The output folder, where a seed was run in several.
    folder: Path | None = None
    # A hash of what the lane loaded, where its data files changed.
    data: str | None = None
    # Counts the copies of a seed that nothing else tells apart.
    repeat: int = 1
    # The seed of an unverified run. Such a run is shown alone, and is never pooled or compared.
    unverified_seed: int | None = None


@dataclass(frozen=True, eq=False)
class Variant:
    """Holds complete runs that differ only in their seed."""

    runs: tuple[StoredRun, ...]
    origin: Origin

    @property
    def first(self) -> StoredRun:
        return self.runs[0]

    @property
    def lane(self) -> str:
        return self.first.lane

    @property
    def is_verified(self) -> bool:
        return self.origin.unverified_seed is None

    @cached_property
    def copies(self) -> list[list[StoredRun]]:
        """Group the runs by what the agent said. Each group is one replicate, and its first run stands for it."""
        if len(self.runs) == 1:
            return [[self.first]]
        groups: list[list[StoredRun]] = []
        for run in sorted(self.runs, key=lambda run: (-len(run.said.answers), run.seed)):
            if same := next((group for group in groups if run.said.repeats(group[0].said)), None):
                same.append(run)
            else:
                groups.append([run])
        return sorted(groups, key=lambda group: self.runs.index(group[0]))

    @property
    def distinct_runs(self) -> list[StoredRun]:
        return [group[0] for group in self.copies]

    @cached_property
    def hardly_varies(self) -> bool:
        """Whether its transcripts differ, but only in a small part, as a server's often do at temperature 0."""
        runs = self.distinct_runs
        return len(runs) > 1 and all(
            any(run.said.mostly_repeats(other.said) for other in runs if other is not run) for run in runs
        )

    @cached_property
    def metric_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for run in self.runs for name in run.metrics))

    @cached_property
    def content(self) -> dict[str, Any]:
        """Return the content behind each factor's name.

        The judge and rubric are the ones that made the stored scores, which `analyse` may have changed.
        """
        versions = sorted({instrument.version for instrument in self.first.instruments.values()})
        return self.first.content | {"judge": self.first.judging, "rubric": versions}

    def instrument(self, metric: str) -> Instrument:
        return next((run.instruments[metric] for run in self.runs if metric in run.instruments), Instrument())


class Pair(NamedTuple):
    """Holds two variants to compare. A difference is `other` minus `reference`."""

    reference: Variant
    other: Variant


# The variants that measured the same thing. They differ in judge, rubric or origin.
_Subject = list[Variant]


def variants_of(runs: Iterable[StoredRun]) -> list[Variant]:
    """Group runs into variants, in order of first appearance. Unfinished runs are left out."""
    complete = (run for run in runs if run.complete)
    alike = grouped(complete, lambda run: (*run.subject.values(), run.scoring))
    return [variant for same_factors in alike for variant in _split_by_origin(same_factors)]


def _split_by_origin(runs: Sequence[StoredRun]) -> list[Variant]:
    """Separate the runs that are not true replicates: the same seed run twice, or runs whose data files changed."""
    seeds, folders = {run.seed for run in runs}, {run.folder.path.parent for run in runs}
    by_folder = len(seeds) < len(runs) and len(folders) > 1
    loads = {(run.seed, digest(run.loaded)) for run in runs}
    versions = {data for _, data in loads}
    # Some lanes load different data for each seed, so data that matches the seeds one to one is no change.
    by_data = len(versions) > 1 and not len(loads) == len(seeds) == len(versions)
    copies: Counter[tuple[Origin, int]] = Counter()
    members: dict[Origin, list[StoredRun]] = {}
    for run in runs:
        origin = Origin(
            folder=run.folder.path.parent if by_folder else None,
            data=digest(run.loaded) if by_data else None,
            unverified_seed=run.seed if run.result.unverified else None,
        )
        copies[origin, run.seed] += 1
        members.setdefault(replace(origin, repeat=copies[origin, run.seed]), []).append(run)
    return [Variant(tuple(own), origin) for origin, own in members.items()]


def factor_of(key: str) -> str:
    """Return the factor that a swept key belongs to, such as `model` for `model.temperature`."""
    head = key.split(".")[0]
    return head if head in FACTORS else "probes"


def declared_levels(variants: Sequence[Variant]) -> dict[Variant, Levels]:
    """Return the value that each variant has for each factor, and for each key that any of them swept."""
    keys = dict.fromkeys(key for one in variants for key in one.first.result.factors if key != "seed")
    known = {one: flatten(one.content) | one.first.result.factors for one in variants}
    return {one: {key: as_level(known[one].get(key)) for key in keys} for one in variants}


def as_level(value: Any) -> str:
    if value is None:
        return UNSET
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def one_factor_apart(variants: Sequence[Variant]) -> list[Pair]:
    """Return the pairs of variants that differ in exactly one factor. The earlier one is the reference."""
    subjects, levels = _subjects(variants), declared_levels(variants)
    keys = [key for key in next(iter(levels.values()), {}) if factor_of(key) in SUBJECT_FACTORS]
    pairs: list[Pair] = []
    for key in keys:
        for alike in _differing_only_in(key, subjects, levels):
            for reference, other in _pairings(alike):
                pairs += _scored_alike(reference, other)
    for subject in subjects:
        for origins in grouped(subject, lambda variant: variant.first.scoring):
            pairs += map(Pair._make, _pairings(origins))
    return list(dict.fromkeys(pairs))


def judged_differently(variants: Sequence[Variant]) -> Iterator[Pair]:
    """Yield the pairs that have the same subject but different judges, or one judge that was read in two ways."""
    for subject in _subjects(variants):
        judged = [variant for variant in subject if variant.first.judging]
        for reference, other in _pairings(judged):
            if reference.first.judging != other.first.judging:
                yield Pair(reference, other)


def _subjects(variants: Sequence[Variant]) -> list[_Subject]:
    return grouped(variants, lambda one: tuple(one.first.subject.values()))


def _differing_only_in(
    key: str, subjects: Sequence[_Subject], levels: Mapping[Variant, Levels]
) -> list[list[_Subject]]:
    """Group the subjects that differ only in `key`. All other factors and swept settings are equal within a group."""
    factor = factor_of(key)
    models = sorted({one.first.subject["model"] for one, *_ in subjects if one.first.content["model"]})
    groups: dict[tuple[str, ...], list[_Subject]] = {}
    for subject in subjects:
        run, own = subject[0].first, levels[subject[0]]
        other_settings = [level for name, level in own.items() if factor_of(name) == factor and name != key]
        # An external agent has no model, and can be set against an arm on any.
        fits_any_model = factor == "arm" and not run.content["model"] and models
        for model in models if fits_any_model else [run.subject["model"]]:
            other_factors = run.subject | {"model": model} | {factor: ""}
            groups.setdefault((run.lane, *other_factors.values(), *other_settings), []).append(subject)
    return list(groups.values())


def _pairings(levels: Sequence[T]) -> Iterator[tuple[T, T]]:
    if len(levels) <= _MOST_LEVELS_FOR_ALL_PAIRS:
        return combinations(levels, 2)
    return ((levels[0], other) for other in levels[1:])


def _scored_alike(reference: _Subject, other: _Subject) -> list[Pair]:
    """Pair the variants that have the same judge and rubric.

    If there are none, pair those with the most seeds, so that the metrics that they share can be compared.
    """
    theirs = {(one.first.scoring, one.origin): one for one in other}
    twins = [Pair(one, twin) for one in reference if (twin := theirs.get((one.first.scoring, one.origin)))]
    return twins or [Pair(*(max(subject, key=lambda one: len(one.runs)) for subject in (reference, other)))]
