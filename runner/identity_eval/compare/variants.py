"""Groups replicate runs into variants, chooses the pairs to compare, and labels each variant by how it differs."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from identity_eval.compare.runs import SCORING_FACTORS, SUBJECT_FACTORS, Instrument, StoredRun, grouped
from identity_eval.core.schema import Frozen, digest, flatten
from identity_eval.core.text.formatting import abridged, listed
from identity_eval.personas.text import profile_text

T = TypeVar("T")

# By factor or dotted key, as in {"arm": "avf", "model.temperature": "0.7"}.
Levels = dict[str, str]

ROW_FACTORS = ("model", "arm", "axis")
_FACTORS = (*SUBJECT_FACTORS, *SCORING_FACTORS)
_UNSET = "-"

# Past this many levels of a factor, each is set against the first only, so that the work stays linear.
_MOST_LEVELS_FOR_ALL_PAIRS = 5
_HASH = re.compile(r"[0-9a-f]{8,}")
_MOST_NAMES = 2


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
# One setting, for each of several variants.
_Column = Mapping[Variant, Any]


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


def _factor_of(key: str) -> str:
    """Return the factor that a swept key belongs to, such as `model` for `model.temperature`."""
    head = key.split(".")[0]
    return head if head in _FACTORS else "probes"


def _declared_levels(variants: Sequence[Variant]) -> dict[Variant, Levels]:
    """Return the value that each variant has for each factor, and for each key that any of them swept."""
    keys = dict.fromkeys(key for one in variants for key in one.first.result.factors if key != "seed")
    known = {one: flatten(one.content) | one.first.result.factors for one in variants}
    return {one: {key: _as_level(known[one].get(key)) for key in keys} for one in variants}


def _as_level(value: Any) -> str:
    if value is None:
        return _UNSET
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def one_factor_apart(variants: Sequence[Variant]) -> list[Pair]:
    """Return the pairs of variants that differ in exactly one factor. The earlier one is the reference."""
    subjects, levels = _subjects(variants), _declared_levels(variants)
    keys = [key for key in next(iter(levels.values()), {}) if _factor_of(key) in SUBJECT_FACTORS]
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
    factor = _factor_of(key)
    models = sorted({one.first.subject["model"] for one, *_ in subjects if one.first.content["model"]})
    groups: dict[tuple[str, ...], list[_Subject]] = {}
    for subject in subjects:
        run, own = subject[0].first, levels[subject[0]]
        other_settings = [level for name, level in own.items() if _factor_of(name) == factor and name != key]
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


class Sides(Frozen):
    """Holds the names of two variants that are compared."""

    reference: str
    other: str
    # The levels that the two share, of those that vary in the sweep.
    where: str

    @property
    def title(self) -> str:
        return f"{self.other} against {self.reference}" + (f", at {self.where}" if self.where else "")


class Labels:
    """Labels each variant with what varies within its lane.

    If two different things have the same name, the label says how they differ.
    """

    def __init__(self, variants: Sequence[Variant]) -> None:
        self._levels = _declared_levels(variants)
        # Sentences that say which run each numbered version is.
        self.legend: list[str] = []
        lanes = grouped(variants, lambda variant: variant.lane)
        for lane in lanes:
            for factor in _FACTORS:
                self._add_differing_settings(factor, lane)
            self._add_origins(lane)
            self._keep_what_varies(lane)
        if len(lanes) > 1:
            self._levels = {one: {"lane": one.lane} | levels for one, levels in self._levels.items()}

    def of(self, variant: Variant) -> str:
        """Return the variant's label. It is empty if there is no other variant to tell it from."""
        return _in_words(self._levels[variant])

    def sides(self, reference: Variant, other: Variant) -> Sides:
        ours, theirs = self._levels[reference], self._levels[other]
        shared = {key: level for key, level in ours.items() if theirs.get(key) == level}

        def own(levels: Levels) -> str:
            apart = {key: level for key, level in levels.items() if key not in shared}
            return _in_words(apart) or " ".join(f"no {key}" for key in apart)

        return Sides(reference=own(ours), other=own(theirs), where=_in_words(shared))

    def _add_differing_settings(self, factor: str, lane: Sequence[Variant]) -> None:
        """Add each setting of the factor in which variants differ that have the same name for it."""

        def name(variant: Variant) -> tuple[str, ...]:
            return tuple(level for key, level in self._levels[variant].items() if _factor_of(key) == factor)

        for same_name in grouped(lane, name):
            contents = {one: flatten({factor: one.content[factor]}) for one in same_name}
            for key in _differing_keys(contents.values()):
                column = {one: content.get(key) for one, content in contents.items()}
                if key == factor or any(_is_hash(value, key, one) for one, value in column.items()):
                    self._name_versions(key, column)
                else:
                    self._set(key, {one: _as_level(value) for one, value in column.items()})

    def _add_origins(self, lane: Sequence[Variant]) -> None:
        folders = _folder_names(one.origin.folder for one in lane if one.origin.folder)
        self._set("from", {one: folders[one.origin.folder] if one.origin.folder else _UNSET for one in lane})
        self._set("unverified", {one: _UNSET if one.is_verified else f"seed{one.first.seed}" for one in lane})
        if changed := {one: one.origin.data for one in lane if one.origin.data}:
            self._name_versions("data", changed)
        if any(one.origin.repeat > 1 for one in lane):
            self._set("repeat", {one: str(one.origin.repeat) for one in lane})

    def _name_versions(self, key: str, hashes: _Column) -> None:
        """Name the versions by their file paths if possible, otherwise by their output folders, otherwise by age."""
        what = self._what_changed(key, hashes)
        folders = _folder_names(one.first.folder.path.parent for one in hashes)
        by_path = {one: _as_level(one.first.settings.get(f"{key}.path")) for one in hashes}
        by_folder = {one: f"{what} as in {folders[one.first.folder.path.parent]}".strip() for one in hashes}
        if names := next((names for names in (by_path, by_folder) if _tell_apart(names, hashes)), None):
            self._set(key, names)
        else:
            oldest_first = sorted(hashes, key=lambda one: one.first.collected_at)
            for number, same in enumerate(grouped(oldest_first, lambda one: digest(hashes[one])), start=1):
                level = f"{what} version {number}".strip()
                self._set(key, dict.fromkeys(same, level))
                self.legend.append(f"{key}={level} is that of the run {same[0].first.name}.")

    def _what_changed(self, key: str, hashes: _Column) -> str:
        """Describe what differs: a factor's name, the files with different hashes, or parts of the lane's data."""
        if key in _FACTORS:
            return self._levels[next(iter(hashes))][key]
        if key == "data" or _factor_of(key) == "lane":
            return _listed(_differing_keys([one.first.loaded for one in hashes]))
        held = {one: set(_HASH.findall(_as_level(value))) for one, value in hashes.items()}
        common = set.intersection(*held.values())
        files = {one.first.file_names.get(own, "") for one in hashes for own in held[one] - common}
        return _listed(sorted(files - {""}))

    def _keep_what_varies(self, lane: Sequence[Variant]) -> None:
        varying = _differing_keys([self._levels[one] for one in lane])
        for key in varying:
            column = {one: self._levels[one][key] for one in lane if key in self._levels[one]}
            short = abridged(column.values())
            self._set(key, {one: short[level] for one, level in column.items()})
        for variant in lane:
            levels = {key: self._levels[variant][key] for key in varying if key in self._levels[variant]}
            self._levels[variant] = _without_repeated_judge(levels)

    def _set(self, key: str, column: Mapping[Variant, str]) -> None:
        for variant, level in column.items():
            self._levels[variant][key] = level


class RowLabels(Labels):
    """Gives each variant the levels that place it in a table across lanes.

    These are its model, arm and axis, told apart over all lanes, and whatever else varies within its own lane.
    """

    def __init__(self, variants: Sequence[Variant]) -> None:
        self._levels, self.legend = _declared_levels(variants), []
        for factor in ("model", "arm"):
            self._add_differing_settings(factor, variants)
        for same_name in grouped(variants, lambda one: self._levels[one]["axis"]):
            # A lane may add traits to a profile, so across lanes only what the agent is told counts.
            if len({one.lane for one in same_name}) > 1:
                texts = {one: digest(profile_text(one.first.folder.inputs().axis)) for one in same_name}
                if len(set(texts.values())) > 1:
                    self._name_versions("axis", texts)
        shared = [key for key in _differing_keys(self._levels.values()) if _factor_of(key) in ROW_FACTORS]
        self.levels: dict[Variant, Levels] = {}
        for lane in grouped(variants, lambda variant: variant.lane):
            finished = [one for one in lane if one.first.complete]
            for factor in (one for one in _FACTORS if one not in ("model", "arm")):
                self._add_differing_settings(factor, finished if factor in SCORING_FACTORS else lane)
            self._add_origins(lane)
            own = [self._levels[one] for one in lane]
            telling = {key for levels in own for key in _without_repeated_judge(levels)}
            keys = [*ROW_FACTORS, *shared, *(key for key in _differing_keys(own) if key in telling)]
            self.levels |= {one: {key: self._levels[one].get(key, _UNSET) for key in keys} for one in lane}
        for key in {key for levels in self.levels.values() for key in levels} - set(ROW_FACTORS):
            having = [levels for levels in self.levels.values() if key in levels]
            short = abridged(levels[key] for levels in having)
            for levels in having:
                levels[key] = short[levels[key]]


def _in_words(levels: Levels) -> str:
    return " ".join(f"{key}={level}" for key, level in levels.items() if level != _UNSET)


def _differing_keys(rows: Collection[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if len({digest(row.get(key)) for row in rows}) > 1]


def _is_hash(value: Any, key: str, variant: Variant) -> bool:
    """Say whether the value is a hash that we computed. One that the user wrote, such as a commit's, is not."""
    looks_like_one = isinstance(value, str | list) and _HASH.search(_as_level(value))
    return bool(looks_like_one and value != variant.first.settings.get(key))


def _tell_apart(names: Mapping[Variant, str], hashes: _Column) -> bool:
    """Say whether names and hashes match one to one."""
    pairs = {(names[one], digest(value)) for one, value in hashes.items()}
    return 1 < len(pairs) == len(set(names.values())) == len({hashed for _, hashed in pairs})


def _folder_names(folders: Iterable[Path]) -> dict[Path, str]:
    """Name each folder by the shortest end of its path that tells the folders apart."""
    distinct = set(folders)
    length = 1
    while len({folder.parts[-length:] for folder in distinct}) < len(distinct):
        length += 1
    return {folder: str(Path(*folder.parts[-length:])) for folder in distinct}


def _listed(names: Sequence[str]) -> str:
    return listed(names, _MOST_NAMES) if len(names) > _MOST_NAMES else ", ".join(names)


def _without_repeated_judge(levels: Levels) -> Levels:
    """Remove the judge's levels where they only repeat the model's."""
    return {
        key: level
        for key, level in levels.items()
        if _factor_of(key) != "judge" or levels.get(key.replace("judge", "model", 1)) != level
    }
