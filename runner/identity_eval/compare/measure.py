"""Measures one metric's difference between two variants, with the test that suits its units."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from identity_eval.compare.pairs import Pair
from identity_eval.compare.runs import Instrument
from identity_eval.compare.samples import Estimate, Sample, over_labelled, over_replicates, scored
from identity_eval.compare.variants import Variant
from identity_eval.core.metric import corrected_name, judged_name
from identity_eval.stats.betting import anytime_interval, p_above, p_below
from identity_eval.stats.correction import ENOUGH_LABELS, difference
from identity_eval.stats.estimates import bootstrap
from identity_eval.stats.inference import Test, fisher, paired, stratified, welch
from identity_eval.stats.labelled import LabelledSample
from identity_eval.stats.stratified import StratifiedSample


@dataclass(frozen=True)
class Unit:
    """Describes a kind of independent unit. Its name is in the plural."""

    name: str
    # With fewer units, a null result is inconclusive. Five seeds find two standard deviations 79% of the time.
    fewest: int = 5


SEEDS = Unit("seeds")
CASES = Unit("cases", fewest=10)
CONVERSATIONS = Unit("conversations", fewest=10)
# A small suite of scenarios is worth gating. The result says how large a fall it could have missed.
SCENARIOS = Unit("scenarios", fewest=1)

_NO_ESTIMATE = Estimate(value=None)
_UNLIKE_BASES = "the two sides were held to unlike standards, such as different traits or profiles"


@dataclass(frozen=True)
class Measured:
    """Holds the estimates of both sides, and the test of their difference."""

    reference: Estimate = _NO_ESTIMATE
    other: Estimate = _NO_ESTIMATE
    unit: Unit = SEEDS
    test: Test | None = None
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


def measure(name: str, reference: Variant, other: Variant, primary: bool) -> Measured | None:
    """Compare one metric between two variants.

    Return None if it applies to neither, or if it is a p-value that is not a primary metric.
    """
    first, second = Sample.of(reference, name), Sample.of(other, name)
    if not first.replicates and not second.replicates:
        unlabelled = primary and judged_name(name)
        return Measured(refusal="neither side has people's labels; see labels.path") if unlabelled else None
    if first.is_p_value or second.is_p_value:
        return Measured(refusal="it is a p-value") if primary else None
    if first.bases != second.bases:
        first, second = Sample.on_one_basis(first, second)
    if refusal := _refusal(first, second, reference.instrument(name), other.instrument(name)):
        return _refused(refusal, first, second)
    same_script = reference.first.has_same_script(other.first)
    shared = reference.first.shared_cases(other.first)
    if first.has_cases and second.has_cases and shared & first.cases.keys() & second.cases.keys():
        measured = _paired_by_scenario(first, second, shared)
    elif other.first.is_of_logs and not same_script and _are_counted(first, second):
        measured = _two_shares(first, second)
    else:
        measured = _test_difference(first, second, same_script)
    if first.looked or second.looked:
        measured = _allowing_for_the_stop(measured)
    measured = replace(
        measured, reference=first.bounded(measured.reference), other=second.bounded(measured.other)
    )
    if measured.test and first.is_from_0_to_1 and second.is_from_0_to_1:
        measured = replace(measured, test=_within_range(measured.test))
    if doubt := next((metric.doubt for metric in second.replicates if metric.doubt), None):
        # A run with a doubt can be shown to be worse, but never to be as good.
        is_lower = (measured.difference or 0) < 0
        measured = replace(measured, weakness=doubt.reason) if is_lower else Measured(refusal=doubt.reason)
    lost_share = max(measured.lost_share, first.lost_share, second.lost_share)
    return replace(measured, lost_share=lost_share, has_copies=first.has_copies or second.has_copies)


def compared_on(name: str, reference: Variant, other: Variant) -> str:
    """Return the name of the metric's corrected figure if both sides have one, and otherwise its own."""
    for variant in (reference, other):
        sample = Sample.of(variant, corrected_name(name))
        is_in_all = all(any(corrected_name(name) in run.metrics for run in same) for same in variant.copies)
        if not (sample.labelled and sample.labelled.value is not None and is_in_all):
            return name
    return corrected_name(name)


def beside_the_judge(measured: Measured, name: str, pair: Pair, bad: str, alpha: float) -> Measured:
    """Weaken a corrected comparison where labels of a part could hide a change for the worse that the judge found."""
    if not any(Sample.of(side, corrected_name(name)).is_estimated for side in pair):
        return measured
    judged, sign = measure(name, *pair, primary=True), -1 if bad == "lower" else 1
    if not (judged and judged.test and judged.test.p <= alpha and sign * (judged.difference or 0) > 0):
        return measured
    ends = (measured.test.low, measured.test.high) if measured.test else (None,)
    if all(end is not None and sign * end < sign * (judged.difference or 0) for end in ends):
        return measured
    why = "the judge found it worse, and the labels are too few to rule that out; label more"
    return replace(measured, weakness=measured.weakness or why)


def _within_range(test: Test) -> Test:
    """Cut the interval of a difference of two shares to its range, from -1 to 1. A t interval can leave it."""
    if test.low is None or test.high is None:
        return test
    return replace(test, low=max(test.low, -1), high=min(test.high, 1))


def _refused(refusal: str, first: Sample, second: Sample) -> Measured:
    """Return a result with no test. Values are still shown if one side has none, or each has its own basis."""
    is_shown = refusal == _UNLIKE_BASES or not (first.replicates and second.replicates)
    if not (is_shown and first.trusted and second.trusted):
        return Measured(refusal=refusal)
    reference, other = (
        sample.estimate() if sample.replicates else _NO_ESTIMATE for sample in (first, second)
    )
    return Measured(reference, other, refusal=refusal)


def _refusal(first: Sample, second: Sample, ours: Instrument, theirs: Instrument) -> str:
    """Return why the two sides cannot be compared, or an empty string if they can."""
    if not first.replicates or not second.replicates:
        return "only one side has it"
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
    if len(first.bases | second.bases) > 1:
        return _UNLIKE_BASES
    if not (first.trusted and second.trusted):
        return "it is untrusted, as the judge failed its exam; choose another, or correct it with labels.path"
    return ""


def _test_difference(first: Sample, second: Sample, same_script: bool) -> Measured:
    if first.labelled and second.labelled and not (first.has_cases and second.has_cases):
        return _corrected(first.labelled, second.labelled)
    if first.has_cases and second.has_cases:
        if same_script and first.cases.keys() & second.cases.keys():
            return _paired_by_case(first, second, second.cases.keys())
        reference, other = scored(first.cases.values()), scored(second.cases.values())
        return Measured(
            first.over_cases(reference), second.over_cases(other), CASES, _welch(reference, other)
        )
    few_seeds = min(len(first.seeds), len(second.seeds)) < SEEDS.fewest
    if few_seeds and min(len(first.group_means), len(second.group_means)) > 1:
        return _unpaired(first.group_means, second.group_means, Unit(first.group_name))
    return _unpaired(first.seeds, second.seeds, SEEDS)


def _paired_by_case(first: Sample, second: Sample, cases: Collection[str]) -> Measured:
    shared = [(value, second.cases[case]) for case, value in first.cases.items() if case in cases]
    whole = [(ours, theirs) for ours, theirs in shared if ours is not None and theirs is not None]
    reference, other = [ours for ours, _ in whole], [theirs for _, theirs in whole]
    low, high = bootstrap([theirs - ours for ours, theirs in whole])
    test = replace(paired(reference, other), low=low, high=high) if whole else None
    lost_pairs = 1 - len(whole) / len(shared)
    differences = tuple(theirs - ours for ours, theirs in whole) if first.is_share and second.is_share else ()
    sides = first.over_cases(reference), second.over_cases(other)
    return Measured(*sides, CASES, test, lost_pairs, share_differences=differences)


def _paired_by_scenario(first: Sample, second: Sample, shared: set[str]) -> Measured:
    """Compare the scenarios that both sides have. Each different run of a scenario is evidence about that suite."""
    cases = shared & second.cases.keys()
    measured = replace(_paired_by_case(first, second, cases), unit=SCENARIOS)
    both = [case for case in first.cases if case in cases and first.repeats[case] and second.repeats[case]]
    ours, theirs = ([sample.repeats[case] for case in both] for sample in (first, second))
    is_repeated = len(first.replicates) > 1 or len(second.replicates) > 1
    if measured.test and is_repeated and {value for own in (*ours, *theirs) for value in own} <= {0, 1}:
        distinct = ([sample.distinct_repeats[case] for case in both] for sample in (first, second))
        # Leaving copies out can also move a side's share, so it may only weaken the evidence.
        p, least_p = map(max, stratified(ours, theirs), stratified(*distinct))
        return replace(measured, test=replace(measured.test, method="exact stratified", p=p, least_p=least_p))
    return measured


def _allowing_for_the_stop(measured: Measured) -> Measured:
    """Replace the test with one that is valid wherever a run stopped. Only a share has such a test."""
    differences = measured.share_differences
    if not (differences and measured.test):
        return Measured(refusal="a run with lane.stop is compared only on shares, case by case")
    p = min(p_above(differences, 0, lowest=-1), p_below(differences, 0))
    low, high = anytime_interval(differences, lowest=-1)
    sides = (
        one.model_copy(update={"low": None, "high": None}) for one in (measured.reference, measured.other)
    )
    test = replace(measured.test, method="betting", p=min(1, 2 * p), low=low, high=high)
    return replace(measured, reference=next(sides), other=next(sides), test=test)


def _corrected(
    first: LabelledSample | StratifiedSample, second: LabelledSample | StratifiedSample
) -> Measured:
    """Compare two corrected metrics.

    Each side uses its own labels, because a judge may be biased against only one side.
    """
    if first.corrected is None or second.corrected is None:
        return Measured(refusal=f"too few items have people's labels ({first.labels} and {second.labels})")
    reference, other = over_labelled(first), over_labelled(second)
    unit = CASES if first.unit == CASES.name else Unit(first.unit)
    if min(reference.n, other.n) < 2:
        return Measured(reference, other, CASES if unit == CASES else SEEDS)
    few_labels = f"too few labels ({first.labels} and {second.labels}); {ENOUGH_LABELS} a side are needed"
    test = difference(first.corrected, second.corrected)
    return Measured(reference, other, unit, test, weakness=few_labels if first.rough or second.rough else "")


def _are_counted(*samples: Sample) -> bool:
    """Say whether each sample is a share of cases that either held or did not."""
    return all(one.has_cases and one.is_share and set(one.cases.values()) <= {0, 1, None} for one in samples)


def _two_shares(first: Sample, second: Sample) -> Measured:
    reference, other = scored(first.cases.values()), scored(second.cases.values())
    test = fisher(reference, other) if reference and other else None
    return Measured(first.over_cases(reference), second.over_cases(other), CONVERSATIONS, test)


def _unpaired(reference: list[float], other: list[float], unit: Unit) -> Measured:
    return Measured(over_replicates(reference), over_replicates(other), unit, _welch(reference, other))


def _welch(reference: list[float], other: list[float]) -> Test | None:
    return welch(reference, other) if min(len(reference), len(other)) > 1 else None
