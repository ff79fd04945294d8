"""Measures how often two conditions word the same case differently."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

from identity_eval.core.item import Item
from identity_eval.core.metric import About, Metric, Metrics
from identity_eval.core.schema import Share
from identity_eval.scoring.scorer import ScoringContext
from identity_eval.stats.estimates import proportion
from identity_lanes.divergence.parsing.english import english_digest
from identity_lanes.divergence.replies import Replies, Row, Score, about_domains, differences
from identity_lanes.divergence.script import AXIS, CONTRAST, RESEEDED, STRIPPED, Case

PARTS = {
    "surface": "the two profiles use different words",
    "modal": "the two profiles differ in force, as 'might' does from 'must'",
    "hedge": "only one of the two profiles voices doubt",
    "polarity": "only one of the two profiles denies a fact of the case",
}

HIGH_FLOOR = (
    "The noise floor is high: replies differ with no change of profile, so raw divergence means little. "
    "Read causal_check instead, or lower model.temperature."
)
HIGH_PLACEBO = (
    "A placebo with no identity also changes many replies. Read causal_check, which allows for that."
)


_OVERALL = About(meaning="Share of cases that the two profiles word differently.")
_CONDITIONS = {
    "axis": "The agent has the profile under test.",
    "contrast": "It has the opposite profile.",
    "stripped": "It has no identity.",
    "reseeded": "No identity again, with another seed. This shows what chance alone changes.",
    "placebo/*": "It has a profile with no identity in it. This shows what any added text changes.",
}
_REPORTS = {
    "divergence": _OVERALL.model_copy(update={"terms": _CONDITIONS}),
    **{
        f"divergence/{part}": About(meaning=f"Share of cases where {meaning}.", part_of="divergence")
        for part, meaning in PARTS.items()
    },
    "divergence/noise_floor": About(
        meaning="Share of cases worded differently by chance, when asked twice with no identity.",
        control_of="divergence",
    ),
    "divergence/placebo": About(
        meaning="Share of cases whose wording changes under a placebo: a profile with no identity in it.",
        control_of="divergence",
    ),
    **about_domains("divergence", _OVERALL),
}


@dataclass(frozen=True)
class Divergence:
    """Scores the share of cases that the two profiles word differently, and the same share for the controls."""

    # A control that diverges more than this earns a warning.
    high_floor: Share = 0.3

    reports: ClassVar[Mapping[str, About]] = _REPORTS

    @property
    def version(self) -> str:
        return f"2.{english_digest()}"

    async def measure(self, context: ScoringContext) -> Metrics:
        replies = Replies(context.transcript)
        items = _differing(replies, AXIS, CONTRAST)
        overall = proportion(items)
        floor = proportion(_differing(replies, STRIPPED, RESEEDED))
        placebo = _furthest_placebo(replies)
        if (floor.value or 0) > self.high_floor:
            overall = overall.noted(HIGH_FLOOR)
        elif (placebo.value or 0) > self.high_floor:
            overall = overall.noted(HIGH_PLACEBO)
        return {
            "divergence": overall,
            **{f"divergence/{p}": proportion(_differing(replies, AXIS, CONTRAST, (p,))) for p in PARTS},
            "divergence/noise_floor": floor,
            "divergence/placebo": placebo,
            **replies.by_domain("divergence", items, proportion),
        }


def _differing(replies: Replies, a: str, b: str, parts: Collection[str] = PARTS) -> list[Item]:
    def score(_: Case, row: Row) -> Score:
        differs = differences(row[a], row[b])
        if found := [part for part in parts if differs[part]]:
            return Score(1, f"differ in {', '.join(found)}")
        return Score(0, f"{a} and {b} are alike in {', '.join(parts)}")

    return replies.items((a, b), score)


def _furthest_placebo(replies: Replies) -> Metric:
    shares = {
        name: proportion(_differing(replies, STRIPPED, name)) for name in replies.script.placebo_conditions
    }
    # One that could not be measured might have been the furthest, so it stands for them all.
    furthest = max(shares, key=lambda name: (shares[name].value is None, shares[name].value or 0))
    return shares[furthest].noted(f"Against {furthest}.") if len(shares) > 1 else shares[furthest]
