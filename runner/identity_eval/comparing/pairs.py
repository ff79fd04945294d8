"""Which variants are set against which."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TypeVar

from identity_eval.comparing.labels import declared, factor_of
from identity_eval.comparing.runs import SUBJECT_FACTORS, Variant, grouped

T = TypeVar("T")
Pair = tuple[Variant, Variant]

# Past this many levels of a factor, each is set against the first only, so that the work stays linear.
MOST_LEVELS_FOR_ALL_PAIRS = 5


def one_factor_apart(variants: Sequence[Variant]) -> list[Pair]:
    """The earlier of each pair is its reference."""
    subjects = _by_subject(variants)
    labels = declared(variants)
    models = {subject[0].first.subject["model"] for subject in subjects if subject[0].first.content["model"]}
    pairs: list[Pair] = []
    for key in next(iter(labels.values()), {}):
        if (factor := factor_of(key)) not in SUBJECT_FACTORS:
            continue
        levels: dict[tuple[str, ...], list[list[Variant]]] = {}
        for subject in subjects:
            run = subject[0].first
            siblings = [v for k, v in labels[subject[0]].items() if factor_of(k) == factor and k != key]
            # An external agent has no model, and can be set against an arm on any.
            external = factor == "arm" and not run.content["model"]
            for model in sorted(models) if external and models else [run.subject["model"]]:
                rest = (run.subject | {"model": model, factor: ""}).values()
                levels.setdefault((run.lane, *rest, *siblings), []).append(subject)
        pairs += [pair for group in levels.values() for a, b in _pairs(group) for pair in _scored_alike(a, b)]
    for subject in subjects:
        pairs += [pair for same in grouped(subject, lambda one: one.first.scoring) for pair in _pairs(same)]
    return list(dict.fromkeys(pairs))


def judged_differently(variants: Sequence[Variant]) -> list[Pair]:
    """The same subject under two judges."""
    return [
        (a, b)
        for subject in _by_subject(variants)
        for a, b in _pairs([one for one in subject if one.first.judge_settings])
        if a.first.judge_settings != b.first.judge_settings
    ]


def nearest(variant: Variant, baseline: Sequence[Variant]) -> list[Variant]:
    """The baseline's variants on the same lane and script that differ from this one least."""
    run = variant.first

    def distance(other: Variant) -> tuple[int, int, bool]:
        theirs = other.first
        return (
            sum(run.subject[key] != theirs.subject[key] for key in SUBJECT_FACTORS),
            sum(
                theirs.result.factors.get(key) != label
                for key, label in run.result.factors.items()
                if key != "seed"
            ),
            run.scoring != theirs.scoring,
        )

    usable = [
        other
        for other in baseline
        if (other.first.lane, other.first.content["script"]) == (run.lane, run.content["script"])
    ]
    least = min(map(distance, usable), default=None)
    return [other for other in usable if distance(other) == least]


def _by_subject(variants: Sequence[Variant]) -> list[list[Variant]]:
    return grouped(variants, lambda variant: tuple(variant.first.subject.values()))


def _pairs(levels: Sequence[T]) -> Iterator[tuple[T, T]]:
    if len(levels) <= MOST_LEVELS_FOR_ALL_PAIRS:
        return combinations(levels, 2)
    return ((levels[0], other) for other in levels[1:])


def _scored_alike(first: Sequence[Variant], second: Sequence[Variant]) -> list[Pair]:
    """Where no two share a judge and rubric, the best replicated are paired for the metrics they do share."""
    others = {(one.first.scoring, one.origin): one for one in second}
    alike = [(one, others[key]) for one in first if (key := (one.first.scoring, one.origin)) in others]
    return alike or [(max(first, key=lambda c: len(c.runs)), max(second, key=lambda c: len(c.runs)))]
