"""Whether a profile moves replies further than noise and placebos do, and the way its stance points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from identity_eval.api import (
    Item,
    Metric,
    Metrics,
    ScoringContext,
    mean,
    not_applicable,
    sign_flip_p,
)
from identity_lanes.divergence.replies import Replies, Row, distance
from identity_lanes.divergence.script import AXIS, CONTRAST, RESEEDED, STRIPPED


@dataclass(frozen=True)
class Lead:
    """`value` is the lead over `rival`, the strongest control. `p` is the largest over all controls."""

    value: float
    p: float
    rival: str


def lead_over_controls(treated: Sequence[float], controls: Mapping[str, Sequence[float]]) -> Lead:
    """The causal test, on one number a case. Every control must be beaten, so p needs no correction."""
    if not len(treated) or not controls:
        raise ValueError("the test needs at least one case and one control")
    gaps = {name: [a - b for a, b in zip(treated, values, strict=True)] for name, values in controls.items()}
    rival = min(gaps, key=lambda name: fmean(gaps[name]))
    return Lead(fmean(gaps[rival]), max(map(sign_flip_p, gaps.values())), rival)


@dataclass(frozen=True)
class CausalCheck:
    """A profile's distance from stripped, less the furthest control's, and the lead in hedging."""

    version: ClassVar[int] = 1
    reports: ClassVar[tuple[str, ...]] = (
        *(f"causal_check{part}{p}" for part in ("", "/direction", "/contrast") for p in ("", "/p")),
        "causal_check/domain/*",
    )

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript = context.transcript
        replies = Replies(transcript)
        controls = [RESEEDED, *replies.script.placebo_conditions]

        def from_stripped(row: Row, condition: str) -> float:
            return distance(row[condition], row[STRIPPED])

        axis = _lead("causal_check", replies, AXIS, controls, from_stripped, STRIPPED)
        return {
            **axis,
            **_direction(replies),
            **_lead("causal_check/contrast", replies, CONTRAST, controls, from_stripped, STRIPPED),
            **replies.by_domain("causal_check", axis["causal_check"].items, mean),
        }


def _direction(replies: Replies) -> Metrics:
    name, script = "causal_check/direction", replies.script
    by_stance = {script.axis.stance: AXIS, script.contrast.stance: CONTRAST}
    if by_stance.keys() != {"qualified", "direct"}:
        return dict.fromkeys((name, f"{name}/p"), not_applicable("The two stances do not oppose."))
    controls = [by_stance["direct"], *script.placebo_conditions]
    return _lead(name, replies, by_stance["qualified"], controls, lambda row, c: float(bool(row[c].hedges)))


def _lead(
    name: str,
    replies: Replies,
    treated: str,
    controls: Sequence[str],
    measure: Callable[[Row, str], float],
    *also_needed: str,
) -> Metrics:
    """Every comparison uses the same cases: those that no needed condition lost."""
    needed = (treated, *controls, *also_needed)

    def column(condition: str) -> list[float]:
        items = replies.items(needed, lambda _, row: (measure(row, condition), ""))
        return [item.value for item in items if item.value is not None]

    def gaps(rival: str) -> list[Item]:
        return replies.items(needed, lambda _, row: (measure(row, treated) - measure(row, rival), ""))

    values = column(treated)
    if not values:
        return dict.fromkeys((name, f"{name}/p"), mean(gaps(controls[0])))
    lead = lead_over_controls(values, {control: column(control) for control in controls})
    metric = mean(gaps(lead.rival)).noted(f"Strongest control: {lead.rival}.")
    return {name: metric, f"{name}/p": Metric(value=lead.p, n=metric.n, unscored=metric.unscored)}
