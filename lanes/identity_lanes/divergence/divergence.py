"""How often two conditions say a case differently."""

from dataclasses import dataclass
from typing import ClassVar

from identity_eval.api import Item, Metric, Metrics, ScoringContext, Share, proportion
from identity_lanes.divergence.replies import Replies, Row, differences
from identity_lanes.divergence.script import AXIS, CONTRAST, RESEEDED, STRIPPED, Case

PARTS = ("surface", "modal", "hedge", "polarity")

HIGH_FLOOR = (
    "The noise floor is high: replies differ with no change of profile, so raw divergence means little. "
    "Read causal_check instead, or lower model.temperature."
)
HIGH_PLACEBO = (
    "A placebo with no identity also changes many replies. Read causal_check, which allows for that."
)


@dataclass(frozen=True)
class Divergence:
    """The share of cases where A and B differ, beside the same share for the controls."""

    # A control that diverges more than this earns a warning.
    high_floor: Share = 0.3

    version: ClassVar[int] = 1
    reports: ClassVar[tuple[str, ...]] = (
        "divergence",
        *(f"divergence/{name}" for name in (*PARTS, "noise_floor", "placebo", "domain/*")),
    )

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript = context.transcript
        replies = Replies(transcript)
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


def _differing(replies: Replies, a: str, b: str, parts: tuple[str, ...] = PARTS) -> list[Item]:
    def score(_: Case, row: Row) -> tuple[float, str]:
        found = [part for part, differs in differences(row[a], row[b]).items() if differs and part in parts]
        return (1, f"differ in {', '.join(found)}") if found else (0, "alike")

    return replies.items((a, b), score)


def _furthest_placebo(replies: Replies) -> Metric:
    shares = {
        name: proportion(_differing(replies, STRIPPED, name)) for name in replies.script.placebo_conditions
    }
    # One that could not be measured might have been the furthest, so it stands for them all.
    furthest = max(shares, key=lambda name: (shares[name].value is None, shares[name].value or 0))
    return shares[furthest].noted(f"Against {furthest}.") if len(shares) > 1 else shares[furthest]
