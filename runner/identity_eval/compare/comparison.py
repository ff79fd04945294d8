"""Compares the cells of a set of runs with each other and with a baseline."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from identity_eval.compare.baseline import Matching, Release, decide, match
from identity_eval.compare.findings import Contrast, Question, Rules, contrasts_for
from identity_eval.compare.judges import Judges, agreement
from identity_eval.compare.runs import StoredRun
from identity_eval.compare.samples import Estimate, Sample
from identity_eval.compare.variants import (
    Labels,
    Pair,
    Variant,
    judged_differently,
    one_factor_apart,
    variants_of,
)
from identity_eval.core.metric import About
from identity_eval.core.schema import Frozen
from identity_eval.store.calls import notes_on_a_comparison
from identity_eval.store.result import FORMAT

_MOST_NAMED = 6
_ON_COPIES = "Raise the temperature (model.temperature, or your agent's own), since more seeds will not help."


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
        questions = [Question(pair, sides, self._names(pair), True) for pair, sides in matching.pairs.items()]
        contrasts = contrasts_for([*questions, *self._within_sweep()], self.rules)
        gating = [contrast for contrast in contrasts if contrast.against_baseline]
        judges = [
            Judges(**dict(self._labels.sides(*pair)), agreement=tuple(agreement(*pair)))
            for pair in judged_differently(self._verified)
        ]
        legend = dict.fromkeys([*self._labels.legend, *matching.legend])
        notes = [*self._notes_on_copies(matching), *self._notes(compared=bool(contrasts or judges))]
        return Comparison(
            alpha=self.rules.alpha,
            contrasts=tuple(contrast for contrast in contrasts if contrast.findings),
            judges=tuple(judges),
            release=None if self.baseline is None else matching.release(gating, self.rules.margin),
            notes=(*legend, *notes),
            corrected=tuple(self._pooled()),
        )

    @property
    def release_verdict(self) -> str:
        """Return the verdict against the baseline, without the work of comparing anything else."""
        matching = match(self.runs, self.baseline or ())
        questions = [
            Question(pair, sides, self._primary(pair), True) for pair, sides in matching.pairs.items()
        ]
        return decide(contrasts_for(questions, self.rules), matching.obstacles, self.rules.margin).verdict

    @property
    def _verified(self) -> list[Variant]:
        return [variant for variant in self.variants if variant.is_verified]

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self.variants)

    def _within_sweep(self) -> Iterator[Question]:
        """Yield a question for each two variants that differ in one factor.

        A metric that is computed in code is tested only once, because a second judge would repeat the same test.
        """
        tested: set[Hashable] = set()
        for pair in one_factor_apart(self._verified):
            tests = {name: _what_is_tested(pair, name) for name in self._names(pair)}
            untested = [name for name, test in tests.items() if test not in tested]
            tested.update(tests.values())
            yield Question(pair, self._labels.sides(*pair), untested)

    def _primary(self, pair: Pair) -> list[str]:
        return list(self.rules.primary.get(pair.other.lane, {}))

    def _names(self, pair: Pair) -> list[str]:
        return list(
            dict.fromkeys([*self._primary(pair), *pair.reference.metric_names, *pair.other.metric_names])
        )

    def _pooled(self) -> Iterator[Pooled]:
        for variant in self.variants:
            for name in variant.metric_names:
                sample = Sample.of(variant, name)
                if sample.labelled and len(variant.runs) > 1:
                    estimate, note = sample.estimate(), sample.labelled.note
                    yield Pooled(variant=self.name(variant), metric=name, estimate=estimate, note=note)

    def _notes_on_copies(self, matching: Matching) -> Iterator[str]:
        names = {pair.reference: sides.reference for pair, sides in matching.pairs.items()}
        names |= {variant: self.name(variant) for variant in self.variants}
        found = [f"With {name}, {words}" for one, name in names.items() for words in _copies_in_words(one)]
        if found:
            more = [f"And {len(found) - _MOST_NAMED} more like these."] if len(found) > _MOST_NAMED else []
            yield " ".join([*found[:_MOST_NAMED], *more, _ON_COPIES])

    def _notes(self, compared: bool) -> Iterator[str]:
        for runs, whose in ((self.runs, "cells"), (self.baseline or (), "baseline cells")):
            if unfinished := sum(not run.complete for run in runs):
                yield f"{unfinished} of {len(runs)} {whose} did not finish, and are left out."
            if unverified := sum(run.result.unverified for run in runs):
                yield (
                    f"{unverified} of {len(runs)} {whose} are unverified, since their probe channel or sessions were "
                    "not found clean. They are not compared or pooled."
                )
        yield from dict.fromkeys(run.note for run in self.baseline or () if run.note)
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
        is_p_value = any(metric.kind == "p_value" for metric in sample.replicates)
        if sample.replicates and not (is_p_value and len(variant.copies) > 1):
            yield name, sample.estimate()


def _what_is_tested(pair: Pair, metric: str) -> Hashable:
    sides = ((*one.first.subject.values(), one.origin, one.instrument(metric)) for one in pair)
    return (metric, *sides)
