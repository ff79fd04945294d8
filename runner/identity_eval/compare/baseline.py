"""Compares a release with its baseline: pairs their variants, and turns the findings into a verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from identity_eval.compare.changes import Change, changes_for_the_worse
from identity_eval.compare.findings import Contrast, Finding
from identity_eval.compare.runs import SUBJECT_FACTORS, StoredRun
from identity_eval.compare.variants import Labels, Pair, Sides, Variant, variants_of
from identity_eval.core.schema import Frozen


class Release(Frozen):
    """Says whether a release may be published, and why."""

    verdict: Literal["pass", "regression", "inconclusive"]
    reasons: tuple[str, ...]
    changes: tuple[Change, ...] = ()
    # How many further replies got worse.
    more_changes: int = 0
    margin: float | None = None

    def unquoted(self, shown: int | None = None) -> list[str]:
        """Return a sentence that counts the replies that got worse, beyond the first `shown` that are quoted."""
        count = self.more_changes + len(self.changes) - len(self.changes[:shown])
        return [f"{count:,} more {'reply' if count == 1 else 'replies'} got worse."] if count else []

    @property
    def outcome(self) -> str:
        """The verdict in words. Without a margin, a pass only means that nothing was found."""
        return "no regression found" if self.verdict == "pass" and self.margin is None else self.verdict

    @property
    def title(self) -> str:
        return f"Against the baseline: {self.outcome}"


@dataclass(frozen=True)
class Matching:
    """Holds the pairs of variants that gate a release, and any problems that prevent a verdict."""

    pairs: dict[Pair, Sides] = field(default_factory=dict)
    obstacles: Sequence[str] = ()
    legend: Sequence[str] = ()

    def release(self, contrasts: Sequence[Contrast], margin: float | None) -> Release:
        """Return the verdict, with the replies that got worse. `contrasts` has one for each pair."""
        obstacles, changes, more = list(self.obstacles), list[Change](), 0
        for pair, contrast in zip(self.pairs, contrasts, strict=True):
            obstacles += _gated_falls(pair, contrast, margin) if margin else ()
            quoted, unquoted = changes_for_the_worse(pair, contrast.primary)
            changes += quoted
            more += unquoted
        evidence = {"changes": tuple(changes), "more_changes": more}
        return decide(contrasts, obstacles, margin).model_copy(update=evidence)


def match(runs: Sequence[StoredRun], baseline: Sequence[StoredRun]) -> Matching:
    """Pair each new variant with the most similar variant of the baseline."""
    new, old = _without_overlap(runs, baseline)
    if not old:
        advice = "run with another output_dir"
        return Matching(obstacles=[f"The baseline holds only these same run folders; {advice}."])
    obstacles = [] if all(run.complete for run in runs) else ["Some cells did not finish."]
    labels = Labels([*old, *new])
    pairs = {}
    for variant in new:
        nearest = _nearest(variant.first, old)
        verified = [one for one in nearest if one.is_verified]
        if not variant.is_verified:
            obstacles.append("Some cells are unverified, so they cannot be compared with the baseline.")
            continue
        if not nearest:
            obstacles.append(f"The baseline has no run of lane={variant.lane} on this script.")
        elif not verified:
            obstacles.append(f"The baseline's runs of lane={variant.lane} are unverified; collect it again.")
        for reference in verified:
            pairs[Pair(reference, variant)] = _as_release(labels.sides(reference, variant))
    return Matching(pairs, list(dict.fromkeys(obstacles)), labels.legend)


def decide(contrasts: Sequence[Contrast], obstacles: Sequence[str], margin: float | None) -> Release:
    """Return the verdict on a release. It passes only if every primary metric was compared and none is worse."""
    findings = [finding for contrast in contrasts for finding in contrast.findings if finding.primary]
    if regressions := [finding.sentence for finding in findings if finding.worse]:
        return Release(verdict="regression", reasons=tuple(regressions))
    doubts = [*obstacles, *(finding.sentence for finding in findings if not finding.decided)]
    doubts += [
        f"No primary metric was measured for {contrast.other}; set compare.primary."
        for contrast in contrasts
        if not contrast.primary
    ]
    if doubts or not findings:
        return Release(verdict="inconclusive", reasons=tuple(doubts) or ("Nothing could be compared.",))
    wholes, parts = [one for one in findings if not one.guards], [one for one in findings if one.guards]
    if margin is not None:
        shown = [f"{one.metric} is shown to be no worse by {margin:g}, the margin." for one in wholes]
        shown += ["So is each rule, under each condition."] if parts else []
        return Release(verdict="pass", reasons=tuple(dict.fromkeys(shown)), margin=margin)
    least_known = sorted(parts, key=lambda one: math.inf if one.worst_fall is None else one.worst_fall)[-1:]
    missed = dict.fromkeys(map(_what_could_be_missed, [*wholes, *least_known]))
    found = "No regression was found: no primary metric is significantly worse than in the baseline."
    return Release(
        verdict="pass", reasons=(found, *missed, "To rule out a fall of a given size, set compare.margin.")
    )


def _gated_falls(pair: Pair, contrast: Contrast, margin: float) -> Iterator[str]:
    """Yield each gated metric that is not primary, but is clearly worse and by more than the margin."""
    gates = pair.other.first.result.gates
    for finding in contrast.findings:
        if finding.primary or finding.outcome != "different" or finding.metric not in gates:
            continue
        fall = (finding.difference or 0) * (-1 if ">" in gates[finding.metric].op else 1)
        if fall > margin:
            yield f"{finding.metric} is not a primary metric, but it is worse by {fall:.2g}, more than the margin."


def _what_could_be_missed(finding: Finding) -> str:
    change = "fall" if finding.bad == "lower" else "rise"
    if finding.worst_fall is None:
        return f"These data set no bound on a {change} in {finding.metric} that could have been missed."
    return f"A {change} of up to {finding.worst_fall:.2g} in {finding.metric} could have been missed."


def _without_overlap(
    runs: Sequence[StoredRun], baseline: Sequence[StoredRun]
) -> tuple[list[Variant], list[Variant]]:
    """Return the new variants and the baseline's, with no run in both.

    A run compared with itself could never fail.
    """
    ours, theirs = {run.folder for run in runs}, {run.folder for run in baseline}
    if ours <= theirs:
        return variants_of(runs), variants_of(run for run in baseline if run.folder not in ours)
    return variants_of(run for run in runs if run.folder not in theirs), variants_of(baseline)


def _nearest(new: StoredRun, baseline: Sequence[Variant]) -> list[Variant]:
    """Return the most similar baseline variants that have the same lane and script, or any other logs."""
    distances = {
        old: _distance(new, old.first)
        for old in baseline
        if old.lane == new.lane
        and (
            new.is_of_logs
            or old.first.content["script"] == new.content["script"]
            or old.first.shared_cases(new)
        )
    }
    least = min(distances.values(), default=None)
    return [old for old, distance in distances.items() if distance == least]


def _distance(new: StoredRun, old: StoredRun) -> tuple[int, int, bool]:
    """Return how two runs differ, with what matters most first: in content, in names, and in scoring."""
    contents = sum(new.subject[key] != old.subject[key] for key in SUBJECT_FACTORS)
    names = sum(
        old.result.factors.get(key) != name for key, name in new.result.factors.items() if key != "seed"
    )
    return contents, names, new.scoring != old.scoring


def _as_release(sides: Sides) -> Sides:
    reference = f"the baseline ({sides.reference})" if sides.reference else "the baseline"
    return Sides(reference=reference, other=sides.other or "this release", where=sides.where)
