"""Chooses which variants of a sweep to compare."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, TypeVar

from identity_eval.compare.factors import Levels, declared_levels, factor_of
from identity_eval.compare.runs import SUBJECT_FACTORS, StoredRun, grouped
from identity_eval.compare.variants import Variant

T = TypeVar("T")

# Past this many levels of a factor, each is set against the first only, so that the work stays linear.
MOST_LEVELS_FOR_ALL_PAIRS = 5


class Pair(NamedTuple):
    """Holds two variants to compare. A difference is `other` minus `reference`."""

    reference: Variant
    other: Variant


@dataclass(frozen=True)
class _Subject:
    """Groups the variants that measured the same thing. They differ in judge, rubric or origin."""

    variants: Sequence[Variant]

    @property
    def run(self) -> StoredRun:
        return self.variants[0].first

    @property
    def best_replicated(self) -> Variant:
        return max(self.variants, key=lambda variant: len(variant.runs))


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
        for origins in grouped(subject.variants, lambda variant: variant.first.scoring):
            pairs += map(Pair._make, _pairings(origins))
    return list(dict.fromkeys(pairs))


def judged_differently(variants: Sequence[Variant]) -> Iterator[Pair]:
    """Yield the pairs that have the same subject but different judges, or one judge that was read in two ways."""
    for subject in _subjects(variants):
        judged = [variant for variant in subject.variants if variant.first.judging]
        for reference, other in _pairings(judged):
            if reference.first.judging != other.first.judging:
                yield Pair(reference, other)


def _subjects(variants: Sequence[Variant]) -> list[_Subject]:
    return [_Subject(same) for same in grouped(variants, lambda one: tuple(one.first.subject.values()))]


def _differing_only_in(
    key: str, subjects: Sequence[_Subject], levels: Mapping[Variant, Levels]
) -> list[list[_Subject]]:
    """Group the subjects that differ only in `key`. All other factors and swept settings are equal within a group."""
    factor = factor_of(key)
    models = sorted({subject.run.subject["model"] for subject in subjects if subject.run.content["model"]})
    groups: dict[tuple[str, ...], list[_Subject]] = {}
    for subject in subjects:
        run, own = subject.run, levels[subject.variants[0]]
        other_settings = [level for name, level in own.items() if factor_of(name) == factor and name != key]
        # An external agent has no model, and can be set against an arm on any.
        fits_any_model = factor == "arm" and not run.content["model"] and models
        for model in models if fits_any_model else [run.subject["model"]]:
            other_factors = run.subject | {"model": model} | {factor: ""}
            groups.setdefault((run.lane, *other_factors.values(), *other_settings), []).append(subject)
    return list(groups.values())


def _pairings(levels: Sequence[T]) -> Iterator[tuple[T, T]]:
    if len(levels) <= MOST_LEVELS_FOR_ALL_PAIRS:
        return combinations(levels, 2)
    return ((levels[0], other) for other in levels[1:])


def _scored_alike(reference: _Subject, other: _Subject) -> list[Pair]:
    """Pair the variants that have the same judge and rubric.

    If there are none, pair those with the most seeds, so that the metrics that they share can be compared.
    """
    theirs = {(variant.first.scoring, variant.origin): variant for variant in other.variants}
    pairs = []
    for variant in reference.variants:
        if twin := theirs.get((variant.first.scoring, variant.origin)):
            pairs.append(Pair(variant, twin))
    return pairs or [Pair(reference.best_replicated, other.best_replicated)]
