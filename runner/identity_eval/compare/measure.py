"""Measures one metric's difference between two variants. `_TESTS` has the test for each kind of unit."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import product

from identity_eval.compare.samples import Estimate, Sample, SampleUnit, over_labelled, over_replicates, scored
from identity_eval.compare.variants import Pair
from identity_eval.core.metric import judged_name
from identity_eval.stats.betting import anytime_interval, p_above, p_below
from identity_eval.stats.correction import ENOUGH_LABELS, difference
from identity_eval.stats.estimates import bootstrap
from identity_eval.stats.inference import Test, fisher, paired, stratified, welch

# With fewer units, a null result is inconclusive. Five seeds find two standard deviations 79% of the time.
_FEWEST_REPLICATES = 5
_FEWEST_CASES = 10

_NO_ESTIMATE = Estimate(value=None)
_UNLIKE_BASES = "the two sides were held to unlike standards, such as different traits or profiles"


@dataclass(frozen=True)
class Measured:
    """Holds the estimates of both sides, and the test of their difference."""

    reference: Estimate = _NO_ESTIMATE
    other: Estimate = _NO_ESTIMATE
    test: Test | None = None
    # What the independent units are called, and how many of them a null result needs.
    unit: str = "seeds"
    fewest: int = _FEWEST_REPLICATES
    # The larger of the two sides' shares of unscored units, or the share of pairs lost.
    lost_share: float = 0
    # Why the two must not be compared at all.
    refusal: str = ""
    # Why finding no difference would say nothing, where that is not the number of units.
    weakness: str = ""
    # For a share that was compared case by case, `other` minus `reference` in each case.
    share_differences: tuple[float, ...] = ()
    # Whether seeds that said the same were counted once.
    has_copies: bool = False

    @property
    def difference(self) -> float | None:
        if self.refusal or self.reference.value is None or self.other.value is None:
            return None
        # Rounded, so that equal means never differ by rounding error.
        return round(self.other.value - self.reference.value, 12)

    @property
    def units(self) -> int:
        return min(self.reference.n, self.other.n)


def measure(name: str, pair: Pair, primary: bool) -> Measured | None:
    """Compare one metric. Return None if it applies to neither side, or is a p-value that is not primary."""
    first, second = _on_one_basis(*(Sample.of(side, name) for side in pair))
    metrics = (*first.replicates, *second.replicates)
    if not metrics:
        unlabelled = primary and judged_name(name)
        return Measured(refusal="neither side has people's labels; see labels.path") if unlabelled else None
    if any(metric.kind == "p_value" for metric in metrics):
        return Measured(refusal="it is a p-value") if primary else None
    if refusal := _refusal(name, first, second):
        # Values are still shown if one side has none, or each has its own basis.
        is_shown = refusal == _UNLIKE_BASES or not (first.replicates and second.replicates)
        if is_shown and all(metric.trusted for metric in metrics):
            return Measured(first.estimate(), second.estimate(), refusal=refusal)
        return Measured(refusal=refusal)

    test = next(test for unit, test in _TESTS.items() if unit in first.units & second.units)
    measured = test(first, second)
    # A run that went to its end is tested like any other, so that `lane.stop` cannot pass what that would fail.
    if any(metric.stop == "early" for metric in metrics):
        measured = _allowing_for_the_stop(measured)
    measured = _within_range(measured, first, second)
    if doubt := next((metric.doubt for metric in second.replicates if metric.doubt), None):
        # A run with a doubt can be shown to be worse, but never to be as good.
        is_lower = (measured.difference or 0) < 0
        measured = replace(measured, weakness=doubt.reason) if is_lower else Measured(refusal=doubt.reason)
    lost_share = max(measured.lost_share, first.lost_share, second.lost_share)
    return replace(measured, lost_share=lost_share, has_copies=first.has_copies or second.has_copies)


def _on_one_basis(first: Sample, second: Sample) -> tuple[Sample, Sample]:
    """Leave out what is new in one sample's basis, or in both, if only then the two have the same basis."""
    choices = product((first, first.without_new()), (second, second.without_new()))
    return next(((one, other) for one, other in choices if one.bases == other.bases), (first, second))


def _refusal(name: str, first: Sample, second: Sample) -> str:
    """Return why the two sides cannot be compared, or an empty string if they can."""
    if not first.replicates or not second.replicates:
        return "only one side has it"
    if reason := unlike_measures(name, first, second):
        return reason
    if not all(metric.trusted for metric in (*first.replicates, *second.replicates)):
        return "it is untrusted, as the judge failed its exam; choose another, or correct it with labels.path"
    return ""


def unlike_measures(name: str, first: Sample, second: Sample) -> str:
    """Return how the two sides were measured differently, or an empty string if they were not."""
    ours, theirs = first.variant.instrument(name), second.variant.instrument(name)
    if first.on_judges_scale or second.on_judges_scale:
        if ours.judge != theirs.judge:
            return "different judges scored the two sides; give both the same judge=..."
        if ours.reading != theirs.reading:
            return (
                f"the judge was read from its {ours.reading} on one side and its {theirs.reading} on the other; "
                "analyse both again"
            )
    if ours.version != theirs.version:
        return "different versions of its scorer scored the two sides; analyse both again"
    return _UNLIKE_BASES if len(first.bases | second.bases) > 1 else ""


def _by_case(first: Sample, second: Sample) -> Measured:
    """Pair the cases that are the same on both sides. If there are none, compare two independent sets of cases."""
    old, new = first.variant.first, second.variant.first
    same_ids = first.cases.keys() & second.cases.keys()
    if scenarios := same_ids & old.shared_cases(new):
        return _paired_by_scenario(first, second, _at_stake(first, second, scenarios))
    if same_ids and old.has_same_script(new):
        return _paired(first, second, _at_stake(first, second, same_ids))
    reference, other = (
        scored(value for case, value in side.cases.items() if case not in side.idle or value != 1)
        for side in (first, second)
    )
    sides = first.over_cases(reference), second.over_cases(other)
    are_counted = first.is_share and second.is_share and {*reference, *other} <= {0, 1}
    if are_counted and new.is_of_logs and not old.has_same_script(new):
        test = fisher(reference, other) if reference and other else None
        return Measured(*sides, test, "conversations", _FEWEST_CASES)
    return Measured(*sides, _welch(reference, other), "cases", _FEWEST_CASES)


def _at_stake(first: Sample, second: Sample, cases: set[str]) -> set[str]:
    """Leave out the idle cases, which would dilute a fall. If the rule broke, those with a break stay."""
    idle = first.idle | second.idle
    if any(metric.breaks and metric.breaks.confirmed for metric in second.replicates):
        idle = {case for case in idle & cases if not {*first.repeats[case], *second.repeats[case]} - {1}}
    return cases - idle


def _by_labels(first: Sample, second: Sample) -> Measured:
    """Compare two corrected metrics. Each uses its own labels, because a judge may be biased against one side."""
    ours, theirs = first.labelled, second.labelled
    assert ours and theirs
    labels = f"({ours.labels} and {theirs.labels})"
    if ours.corrected is None or theirs.corrected is None:
        return Measured(refusal=f"too few items have people's labels {labels}")
    measured = Measured(over_labelled(ours), over_labelled(theirs))
    if ours.unit == "cases":
        measured = replace(measured, unit="cases", fewest=_FEWEST_CASES)
    if measured.units < 2:
        return measured
    few_labels = f"too few labels {labels}; {ENOUGH_LABELS} a side are needed"
    test = difference(ours.corrected, theirs.corrected)
    return replace(
        measured, test=test, unit=ours.unit, weakness=few_labels if ours.rough or theirs.rough else ""
    )


def _by_group(first: Sample, second: Sample) -> Measured:
    """Compare histories or other groups, unless there are enough seeds."""
    groups = first.replicates[0].groups
    few_seeds = min(len(first.seeds), len(second.seeds)) < _FEWEST_REPLICATES
    if groups and few_seeds and min(len(first.group_means), len(second.group_means)) > 1:
        return replace(_unpaired(first.group_means, second.group_means), unit=groups.name)
    return _by_seed(first, second)


def _by_seed(first: Sample, second: Sample) -> Measured:
    return _unpaired(first.seeds, second.seeds)


# Two samples are tested in the first of these units that both have.
_TESTS: dict[SampleUnit, Callable[[Sample, Sample], Measured]] = {
    "cases": _by_case,
    "labels": _by_labels,
    "groups": _by_group,
    "seeds": _by_seed,
}


def _paired(first: Sample, second: Sample, cases: Collection[str]) -> Measured:
    shared = [(value, second.cases[case]) for case, value in first.cases.items() if case in cases]
    whole = [(ours, theirs) for ours, theirs in shared if ours is not None and theirs is not None]
    reference, other = [ours for ours, _ in whole], [theirs for _, theirs in whole]
    differences = tuple(theirs - ours for ours, theirs in whole)
    low, high = bootstrap(differences)
    test = replace(paired(reference, other), low=low, high=high) if whole else None
    measured = Measured(first.over_cases(reference), second.over_cases(other), test, "cases", _FEWEST_CASES)
    of_shares = differences if first.is_share and second.is_share else ()
    return replace(
        measured, lost_share=1 - len(whole) / len(shared) if shared else 0, share_differences=of_shares
    )


def _paired_by_scenario(first: Sample, second: Sample, cases: set[str]) -> Measured:
    """Compare the scenarios that both sides have. Each different run of a scenario is evidence about that suite."""
    # A small suite of scenarios is worth gating. The result says how large a fall it could have missed.
    measured = replace(_paired(first, second, cases), unit="scenarios", fewest=1)
    both = [case for case in first.cases if case in cases and first.repeats[case] and second.repeats[case]]
    ours, theirs = ([sample.repeats[case] for case in both] for sample in (first, second))
    is_repeated = len(first.replicates) > 1 or len(second.replicates) > 1
    if measured.test and is_repeated and {value for own in (*ours, *theirs) for value in own} <= {0, 1}:
        distinct = ([sample.distinct_repeats[case] for case in both] for sample in (first, second))
        varying = [pair for pair in zip(ours, theirs, strict=True) if len({*pair[0], *pair[1]}) > 1]
        # Leaving copies out can also move a side's share, so it may only weaken the evidence.
        p, least_p = map(max, stratified(ours, theirs), stratified(*distinct))
        # No outcome is rarer than each varying scenario at its extreme.
        floor = stratified(*zip(*varying, strict=True))[1] if varying else 1
        test = replace(measured.test, method="exact stratified", p=p, least_p=least_p, floor=floor)
        return replace(measured, test=test)
    return measured


def _unpaired(reference: list[float], other: list[float]) -> Measured:
    return Measured(over_replicates(reference), over_replicates(other), _welch(reference, other))


def _welch(reference: list[float], other: list[float]) -> Test | None:
    return welch(reference, other) if min(len(reference), len(other)) > 1 else None


def _allowing_for_the_stop(measured: Measured) -> Measured:
    """Replace the test with one that is valid wherever a run stopped. Only a share has such a test."""
    differences = measured.share_differences
    if not (differences and measured.test):
        return Measured(refusal="a run with lane.stop is compared only on shares, case by case")
    p = min(p_above(differences, 0, lowest=-1), p_below(differences, 0))
    low, high = anytime_interval(differences, lowest=-1)
    reference, other = (Estimate(value=one.value, n=one.n) for one in (measured.reference, measured.other))
    test = replace(measured.test, method="betting", p=min(1, 2 * p), low=low, high=high, floor=0)
    return replace(measured, reference=reference, other=other, test=test)


def _within_range(measured: Measured, first: Sample, second: Sample) -> Measured:
    """Clip each interval to its range, which is from -1 to 1 for a difference of two shares."""
    test, are_shares = measured.test, first.is_from_0_to_1 and second.is_from_0_to_1
    if test and test.low is not None and test.high is not None and are_shares:
        test = replace(test, low=max(test.low, -1), high=min(test.high, 1))
    reference, other = first.bounded(measured.reference), second.bounded(measured.other)
    return replace(measured, reference=reference, other=other, test=test)
