"""All that a set of runs says when its cells are set against each other and against a baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

from identity_eval.comparing.findings import Finding, Question, Rules, answer
from identity_eval.comparing.judges import Agreement, agreement
from identity_eval.comparing.labels import Labels, distinguishing, in_words
from identity_eval.comparing.measure import measure
from identity_eval.comparing.pairs import Pair, judged_differently, nearest, one_factor_apart
from identity_eval.comparing.runs import StoredRun, Variant, variants_of
from identity_eval.comparing.samples import Estimate, Sample, is_p_value
from identity_eval.core.schema import Frozen
from identity_eval.results.result import FORMAT


class Sides(Frozen):
    reference: str
    other: str
    # The labels that the two share, of those that vary in the sweep.
    where: str

    @property
    def title(self) -> str:
        return f"{self.other} against {self.reference}" + (f", at {self.where}" if self.where else "")


class Contrast(Sides):
    against_baseline: bool
    findings: tuple[Finding, ...]


class Judges(Sides):
    agreement: tuple[Agreement, ...]


class Release(Frozen):
    verdict: Literal["pass", "regression", "inconclusive"]
    reasons: tuple[str, ...]


class Comparison(Frozen):
    """comparison.json"""

    format: int = FORMAT
    alpha: float
    contrasts: tuple[Contrast, ...]
    judges: tuple[Judges, ...]
    release: Release | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Sweep:
    """Runs to be read together. `baseline` is None where no release is gated."""

    runs: Sequence[StoredRun]
    rules: Rules
    baseline: Sequence[StoredRun] | None = None

    @cached_property
    def variants(self) -> list[Variant]:
        return variants_of(self.runs)

    @cached_property
    def labels(self) -> dict[Variant, Labels]:
        return distinguishing(self.variants)

    def name(self, variant: Variant) -> str:
        return in_words(self.labels[variant]) or f"arm={variant.first.result.factors['arm']}"

    @cached_property
    def estimates(self) -> dict[Variant, dict[str, Estimate]]:
        """Each variant's metrics, over its seeds."""
        return {
            variant: {
                name: sample.estimate()
                for name in variant.metric_names
                if (sample := Sample.of(variant, name)).replicates
                and not (is_p_value(name) and len(variant.runs) > 1)
            }
            for variant in self.variants
        }

    @cached_property
    def comparison(self) -> Comparison:
        gated, obstacles = self._against_baseline()
        own = [(pair, _sides(pair, self.labels)) for pair in one_factor_apart(self.variants)]
        asked: set[object] = set()
        questions = [list(self._questions(pair, sides, set())) for pair, sides in gated]
        questions += [list(self._questions(pair, sides, asked)) for pair, sides in own]
        findings = iter(answer([question for group in questions for question in group], self.rules))
        contrasts = [
            Contrast(
                **dict(sides), against_baseline=i < len(gated), findings=tuple(islice(findings, len(group)))
            )
            for i, ((_, sides), group) in enumerate(zip([*gated, *own], questions, strict=True))
        ]
        judges = [
            Judges(**dict(_sides(pair, self.labels)), agreement=tuple(agreement(*pair)))
            for pair in judged_differently(self.variants)
        ]
        return Comparison(
            alpha=self.rules.alpha,
            contrasts=tuple(contrast for contrast in contrasts if contrast.findings),
            judges=tuple(judges),
            release=None if self.baseline is None else _release(contrasts[: len(gated)], obstacles),
            notes=tuple(self._notes(compared=bool(contrasts or judges))),
        )

    def _questions(self, pair: Pair, sides: Sides, asked: set[object]) -> Iterator[Question]:
        reference, other = pair
        primary = self.rules.primary.get(other.first.lane, {})
        subjects = [(*one.first.subject.values(), one.origin) for one in pair]
        for name in dict.fromkeys([*primary, *reference.metric_names, *other.metric_names]):
            # Under a second judge, what is counted in code is the same question again.
            key = (*subjects, name, reference.instrument(name), other.instrument(name))
            if key in asked or is_p_value(name):
                continue
            asked.add(key)
            if measured := measure(name, reference, other):
                yield Question(name, primary.get(name), sides.reference, sides.other, measured)

    def _against_baseline(self) -> tuple[list[tuple[Pair, Sides]], list[str]]:
        """The pairs that gate a release, and whatever keeps the gate from being decided."""
        if self.baseline is None:
            return [], []
        ours, theirs = ({run.folder for run in runs} for runs in (self.runs, self.baseline))
        # A run is never its own baseline, which could not fail.
        if ours <= theirs:
            new, old = self.variants, variants_of(run for run in self.baseline if run.folder not in ours)
        else:
            new, old = (
                variants_of(r for r in self.runs if r.folder not in theirs),
                variants_of(self.baseline),
            )
        if not old:
            return [], ["The baseline holds only these same run folders; run with another output_dir."]
        obstacles = ["Some cells did not finish."] if not all(run.complete for run in self.runs) else []
        labels = distinguishing([*old, *new])
        pairs = []
        for variant in new:
            if not (matches := nearest(variant, old)):
                factors = variant.first.result.factors
                obstacles.append(f"The baseline has no run of lane={factors['lane']} on this script.")
            for match in matches:
                sides = _sides((match, variant), labels)
                reference = f"the baseline{f' ({sides.reference})' if sides.reference else ''}"
                named = Sides(reference=reference, other=sides.other or "this release", where=sides.where)
                pairs.append(((match, variant), named))
        return pairs, list(dict.fromkeys(obstacles))

    def _notes(self, compared: bool) -> Iterator[str]:
        for runs, whose in ((self.runs, "cells"), (self.baseline or (), "baseline cells")):
            if unfinished := sum(not run.complete for run in runs):
                yield f"{unfinished} of {len(runs)} {whose} did not finish, and are left out."
        if any(run.result.unverified for run in self.runs):
            yield "Some cells were collected through a probe channel that was not found clean."
        lanes = {variant.first.lane for variant in self.variants}
        if not compared and len(self.variants) > len(lanes):
            yield "No two cells differ in exactly one factor, so none are compared."
        reported = {(one.first.lane, name) for one in self.variants for name in one.metric_names}
        absent = [
            n for lane in sorted(lanes) for n in self.rules.primary.get(lane, {}) if (lane, n) not in reported
        ]
        if compared and absent:
            yield f"Primary metrics that these runs do not report: {', '.join(absent)}."


def _sides(pair: Pair, labels: Mapping[Variant, Labels]) -> Sides:
    a, b = (labels[variant] for variant in pair)
    shared = {key: value for key, value in a.items() if b.get(key) == value}
    own = [{key: value for key, value in side.items() if key not in shared} for side in (a, b)]
    reference, other = (in_words(side) or " ".join(f"no {key}" for key in side) for side in own)
    return Sides(reference=reference, other=other, where=in_words(shared))


def _release(contrasts: Sequence[Contrast], obstacles: Sequence[str]) -> Release:
    findings = [finding for contrast in contrasts for finding in contrast.findings if finding.primary]
    if regressions := [finding.sentence for finding in findings if finding.worse]:
        return Release(verdict="regression", reasons=tuple(regressions))
    open_ = [f.sentence for f in findings if f.outcome in ("inconclusive", "not compared")]
    open_ += [
        f"No primary metric was measured for {contrast.other}; set compare.primary."
        for contrast in contrasts
        if not any(finding.primary for finding in contrast.findings)
    ]
    if obstacles or open_ or not findings:
        return Release(
            verdict="inconclusive", reasons=(*obstacles, *open_) or ("Nothing could be compared.",)
        )
    return Release(
        verdict="pass", reasons=("No primary metric is significantly worse than in the baseline.",)
    )
