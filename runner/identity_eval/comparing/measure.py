"""One metric's difference between two variants, by the test that its units call for."""

from dataclasses import dataclass, replace
from typing import Literal

from identity_eval.comparing.runs import Variant
from identity_eval.comparing.samples import Estimate, Sample, over_cases, over_replicates, scored
from identity_eval.stats.estimates import bootstrap
from identity_eval.stats.inference import Test, paired, welch

Unit = Literal["cases", "seeds", "histories"]

# With fewer, finding nothing says nothing: five seeds find a difference of two standard deviations 79% of the time.
FEWEST: dict[Unit, int] = {"seeds": 5, "histories": 5, "cases": 10}

_NOTHING = Estimate(value=None)


@dataclass(frozen=True)
class Measured:
    reference: Estimate = _NOTHING
    other: Estimate = _NOTHING
    unit: Unit = "seeds"
    test: Test | None = None
    # The larger of the two sides' shares of unscored units, or the share of pairs lost.
    lost_share: float = 0
    # Why the two must not be compared at all.
    refusal: str = ""

    @property
    def difference(self) -> float | None:
        if self.reference.value is None or self.other.value is None:
            return None
        # Rounded, so that equal means never differ by rounding error.
        return round(self.other.value - self.reference.value, 12)

    @property
    def units(self) -> int:
        return min(self.reference.n, self.other.n)


def measure(name: str, reference: Variant, other: Variant) -> Measured | None:
    """None where the metric applies to neither."""
    a, b = Sample.of(reference, name), Sample.of(other, name)
    if not a.replicates and not b.replicates:
        return None
    if not a.replicates or not b.replicates:
        return Measured(refusal="only one side has it")
    if reference.instrument(name).judge != other.instrument(name).judge:
        return Measured(refusal="different judges scored the two sides; give both the same judge=...")
    if reference.instrument(name) != other.instrument(name):
        return Measured(refusal="different versions of its scorer scored the two sides; analyse both again")
    return between(a, b, same_script=reference.first.content["script"] == other.first.content["script"])


def between(a: Sample, b: Sample, same_script: bool) -> Measured:
    lost = max(a.lost_share, b.lost_share)
    if a.has_cases and b.has_cases:
        if same_script and a.cases.keys() & b.cases.keys():
            return _by_case(a, b, lost)
        return _apart(scored(a.cases.values()), scored(b.cases.values()), "cases", lost)
    if min(len(a.seeds), len(b.seeds)) < FEWEST["seeds"] and min(len(a.histories), len(b.histories)) > 1:
        return _apart(a.histories, b.histories, "histories", lost)
    return _apart(a.seeds, b.seeds, "seeds", lost)


def _by_case(a: Sample, b: Sample, lost: float) -> Measured:
    shared = [(value, b.cases[case]) for case, value in a.cases.items() if case in b.cases]
    whole = [(x, y) for x, y in shared if x is not None and y is not None]
    first, second = [x for x, _ in whole], [y for _, y in whole]
    low, high = bootstrap([y - x for x, y in whole])
    test = replace(paired(first, second), low=low, high=high) if whole else None
    return Measured(
        over_cases(first), over_cases(second), "cases", test, max(lost, 1 - len(whole) / len(shared))
    )


def _apart(first: list[float], second: list[float], unit: Unit, lost: float) -> Measured:
    test = welch(first, second) if min(len(first), len(second)) > 1 else None
    estimate = over_cases if unit == "cases" else over_replicates
    return Measured(estimate(first), estimate(second), unit, test, lost)
