"""Compares the cells of a set of runs with each other and with a baseline."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from identity_eval.compare.baseline import Matching, Release, decide, match
from identity_eval.compare.changes import changes_for_the_worse
from identity_eval.compare.copies import ADVICE
from identity_eval.compare.findings import Contrast, Hypothesis, Rules, SignificanceRule
from identity_eval.compare.judges import Judges, agreement
from identity_eval.compare.labels import Labels, Sides
from identity_eval.compare.measure import beside_the_judge, compared_on, measure
from identity_eval.compare.pairs import Pair, judged_differently, one_factor_apart
from identity_eval.compare.runs import StoredRun
from identity_eval.compare.samples import Estimate, Sample
from identity_eval.compare.variants import Variant, variants_of
from identity_eval.core.metric import About
from identity_eval.core.schema import Frozen
from identity_eval.store.calls import notes_on_a_comparison
from identity_eval.store.result import FORMAT

_MOST_NAMED = 6


class Pooled(Frozen):
    """Holds a corrected metric over all seeds of a variant, computed from all their labels together."""

    variant: str
    metric: str
    estimate: Estimate
    note: str


class Comparison(Frozen):
    """Holds the result of a comparison, as stored in comparison.json."""

    format: int = FORMAT
    alpha: float
    contrasts: tuple[Contrast, ...]
    judges: tuple[Judges, ...]
    release: Release | None
    notes: tuple[str, ...]
    corrected: tuple[Pooled, ...] = ()


@dataclass(frozen=True)
class _PendingContrast:
    """Holds a contrast that is measured but has no conclusion yet. Holm's correction needs all contrasts first."""

    sides: Sides
    against_baseline: bool
    hypotheses: Sequence[Hypothesis]

    def concluded(self, significance: SignificanceRule) -> Contrast:
        findings = tuple(map(significance.finding, self.hypotheses))
        return Contrast(**dict(self.sides), against_baseline=self.against_baseline, findings=findings)


@dataclass(frozen=True)
class Sweep:
    """Analyses a set of runs together. `baseline` is None if no release is gated."""

    runs: Sequence[StoredRun]
    rules: Rules
    baseline: Sequence[StoredRun] | None = None

    @cached_property
    def variants(self) -> list[Variant]:
        return variants_of(self.runs)

    def name(self, variant: Variant) -> str:
        return self._labels.of(variant) or f"arm={variant.first.result.factors['arm']}"

    def label(self, run: StoredRun) -> str:
        """Return a label that tells this cell from the others. An unfinished cell gets the name of its folder."""
        variant = self._variant_of.get(run)
        return f"{self.name(variant)} seed={run.seed}" if variant else run.name

    @cached_property
    def _variant_of(self) -> dict[StoredRun, Variant]:
        return {run: variant for variant in self.variants for run in variant.runs}

    @cached_property
    def about(self) -> dict[str, About]:
        """Return the description of each metric in these runs."""
        return {name: metric for run in self.runs for name, metric in run.metrics.items()}

    @cached_property
    def estimates(self) -> dict[Variant, dict[str, Estimate]]:
        """Return each variant's metrics, estimated over its seeds."""
        return {variant: dict(_estimates(variant)) for variant in self.variants}

    @cached_property
    def comparison(self) -> Comparison:
        matching = Matching() if self.baseline is None else match(self.runs, self.baseline)
        planned = [*self._against_baseline(matching), *self._within_sweep()]
        significance = SignificanceRule.over([one for plan in planned for one in plan.hypotheses], self.rules)
        contrasts = [plan.concluded(significance) for plan in planned]
        gating = [contrast for contrast in contrasts if contrast.against_baseline]
        judges = [
            Judges(**dict(self._labels.sides(*pair)), agreement=tuple(agreement(*pair)))
            for pair in judged_differently(self._verified)
        ]
        legend = dict.fromkeys([*self._labels.legend, *matching.legend])
        return Comparison(
            alpha=self.rules.alpha,
            contrasts=tuple(contrast for contrast in contrasts if contrast.findings),
            judges=tuple(judges),
            release=None if self.baseline is None else _release(matching, gating, self.rules.margin),
            notes=(
                *legend,
                *self._notes_on_copies(matching),
                *self._notes(compared=bool(contrasts or judges)),
            ),
            corrected=tuple(self._pooled()),
        )

    @property
    def release_verdict(self) -> str:
        """Return the verdict against the baseline, without the work of comparing anything else."""
        matching = match(self.runs, self.baseline or ())
        primary = {pair: list(self.rules.primary.get(pair.other.lane, {})) for pair in matching.pairs}
        planned = [
            _PendingContrast(sides, True, self._hypotheses(pair, sides, primary[pair], self.rules.margin))
            for pair, sides in matching.pairs.items()
        ]
        significance = SignificanceRule.over([one for plan in planned for one in plan.hypotheses], self.rules)
        contrasts = [plan.concluded(significance) for plan in planned]
        return decide(contrasts, matching.obstacles, self.rules.margin).verdict

    @property
    def _verified(self) -> list[Variant]:
        return [variant for variant in self.variants if variant.is_verified]

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self.variants)

    def _against_baseline(self, matching: Matching) -> Iterator[_PendingContrast]:
        for pair, sides in matching.pairs.items():
            yield _PendingContrast(
                sides, True, self._hypotheses(pair, sides, self._metric_names(pair), self.rules.margin)
            )

    def _within_sweep(self) -> Iterator[_PendingContrast]:
        """Yield the contrasts between variants that differ in one factor.

        A metric that is computed in code is tested only once, because a second judge would repeat the same test.
        """
        tested: set[Hashable] = set()
        for pair in one_factor_apart(self._verified):
            tests = {name: _what_is_tested(pair, name) for name in self._metric_names(pair)}
            untested = [name for name, test in tests.items() if test not in tested]
            tested.update(tests.values())
            sides = self._labels.sides(*pair)
            yield _PendingContrast(sides, False, self._hypotheses(pair, sides, untested))

    def _metric_names(self, pair: Pair) -> list[str]:
        primary = self.rules.primary.get(pair.other.lane, {})
        return list(dict.fromkeys([*primary, *pair.reference.metric_names, *pair.other.metric_names]))

    def _hypotheses(
        self, pair: Pair, sides: Sides, names: Sequence[str], margin: float | None = None
    ) -> list[Hypothesis]:
        declared = self.rules.primary.get(pair.other.lane, {})
        stands_for = {compared_on(name, *pair): name for name in declared}
        primary = {name: declared[own] for name, own in stands_for.items()}
        hypotheses = []
        for name in dict.fromkeys([*(name for name, own in stands_for.items() if own in names), *names]):
            if measured := measure(name, *pair, primary=name in primary):
                if stands_for.get(name, name) != name:
                    measured = beside_the_judge(
                        measured, stands_for[name], pair, primary[name], self.rules.alpha
                    )
                hypotheses.append(
                    Hypothesis(name, primary.get(name), sides, measured, margin if name in primary else None)
                )
        return hypotheses

    def _pooled(self) -> Iterator[Pooled]:
        for variant in self.variants:
            for name in variant.metric_names:
                sample = Sample.of(variant, name)
                if sample.labelled and len(variant.runs) > 1:
                    note = sample.labelled.note
                    yield Pooled(
                        variant=self.name(variant), metric=name, estimate=sample.estimate(), note=note
                    )

    def _notes_on_copies(self, matching: Matching) -> Iterator[str]:
        names = {pair.reference: sides.reference for pair, sides in matching.pairs.items()}
        names |= {variant: self.name(variant) for variant in self.variants}
        found = [f"With {name}, {words}" for one, name in names.items() for words in _copies_in_words(one)]
        if found:
            more = [f"And {len(found) - _MOST_NAMED} more like these."] if len(found) > _MOST_NAMED else []
            yield " ".join([*found[:_MOST_NAMED], *more, ADVICE])

    def _notes(self, compared: bool) -> Iterator[str]:
        for runs, whose in ((self.runs, "cells"), (self.baseline or (), "baseline cells")):
            if unfinished := sum(not run.complete for run in runs):
                yield f"{unfinished} of {len(runs)} {whose} did not finish, and are left out."
            if unverified := sum(run.result.unverified for run in runs):
                yield (
                    f"{unverified} of {len(runs)} {whose} are unverified, since their probe channel or sessions were "
                    "not found clean. They are not compared or pooled."
                )
        results = [run.result for run in (*self.runs, *(self.baseline or ()))]
        yield from notes_on_a_comparison([(result.factors, result.served) for result in results])
        lanes = sorted({variant.lane for variant in self.variants})
        if not compared and len(self._verified) > len(lanes):
            yield "No two cells differ in exactly one factor, so none are compared."
        absent = [name for lane in lanes for name in self._unreported_primary(lane)]
        if compared and absent:
            yield f"Primary metrics that these runs do not report: {', '.join(absent)}."

    def _unreported_primary(self, lane: str) -> list[str]:
        reported = {name for one in self.variants if one.lane == lane for name in one.metric_names}
        return [name for name in self.rules.primary.get(lane, {}) if name not in reported]


def _release(matching: Matching, contrasts: Sequence[Contrast], margin: float | None) -> Release:
    found = [
        changes_for_the_worse(pair, contrast.primary)
        for pair, contrast in zip(matching.pairs, contrasts, strict=True)
    ]
    changes = tuple(change for quoted, _ in found for change in quoted)
    evidence = {"changes": changes, "more_changes": sum(more for _, more in found)}
    obstacles = list(matching.obstacles)
    for pair, contrast in zip(matching.pairs, contrasts, strict=True) if margin else ():
        obstacles += _gated_falls(pair, contrast, margin or 0)
    return decide(contrasts, obstacles, margin).model_copy(update=evidence)


def _gated_falls(pair: Pair, contrast: Contrast, margin: float) -> Iterator[str]:
    """Yield each gated metric that is not primary, but is clearly worse and by more than the margin."""
    gates = pair.other.first.result.gates
    for finding in contrast.findings:
        if finding.primary or finding.outcome != "different" or finding.metric not in gates:
            continue
        fall = (finding.difference or 0) * (-1 if ">" in gates[finding.metric].op else 1)
        if fall > margin:
            yield f"{finding.metric} is not a primary metric, but it is worse by {fall:.2g}, more than the margin."


def _copies_in_words(variant: Variant) -> Iterator[str]:
    seeds, distinct = len(variant.runs), len(variant.copies)
    if distinct < seeds:
        gave = "the same transcript" if distinct == 1 else f"only {distinct} different transcripts"
        yield f"{seeds} seeds gave {gave}, so they count as {distinct}."
    if variant.hardly_varies:
        yield "most of the text is the same in the seeds, so a score that they all share counts once."


def _estimates(variant: Variant) -> Iterator[tuple[str, Estimate]]:
    for name in variant.metric_names:
        sample = Sample.of(variant, name)
        averages_p_values = sample.is_p_value and len(variant.copies) > 1
        if sample.replicates and not averages_p_values:
            yield name, sample.estimate()


def _what_is_tested(pair: Pair, metric: str) -> Hashable:
    sides = ((*one.first.subject.values(), one.origin, one.instrument(metric)) for one in pair)
    return (metric, *sides)
