"""Tests whether a profile changes replies more than noise and placebos do, and in the direction of its stance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from identity_eval.core.item import Item
from identity_eval.core.metric import About, Metric, Metrics, not_applicable
from identity_eval.core.text.formatting import number
from identity_eval.scoring.scorer import ScoringContext
from identity_eval.stats.estimates import mean, sign_flip_p
from identity_lanes.divergence.parsing.english import english_digest
from identity_lanes.divergence.replies import Replies, Row, Score, about_domains, distance, held_to
from identity_lanes.divergence.script import AXIS, CONTRAST, RESEEDED, STRIPPED, Case


@dataclass(frozen=True)
class Lead:
    """Holds the result of the causal test.

    `value` is the lead over `rival`, the strongest control, and `p` is the largest p-value over all controls.
    """

    value: float
    p: float
    rival: str


def lead_over_controls(treated: Sequence[float], controls: Mapping[str, Sequence[float]]) -> Lead:
    """Run the causal test, given one number for each case.

    Every control must be beaten, so p needs no correction for multiple comparisons.
    """
    if not len(treated) or not controls:
        raise ValueError("the test needs at least one case and one control")
    gaps = {name: [a - b for a, b in zip(treated, values, strict=True)] for name, values in controls.items()}
    rival = min(gaps, key=lambda name: fmean(gaps[name]))
    return Lead(fmean(gaps[rival]), max(map(sign_flip_p, gaps.values())), rival)


@dataclass(frozen=True)
class _Measure:
    """Turns one condition's reply to a case into a number. `needs` lists the other conditions that it uses."""

    name: str
    of: Callable[[Row, str], float]
    needs: tuple[str, ...] = ()


_DISTANCE = _Measure(
    "distance from stripped", lambda row, condition: distance(row[condition], row[STRIPPED]), (STRIPPED,)
)
_HEDGING = _Measure("hedging", lambda row, condition: float(bool(row[condition].tone.hedges)))


def _with_its_p(name: str, about: About) -> dict[str, About]:
    meaning = "How often chance alone would give so large a lead over the controls."
    return {name: about, f"{name}/p": About(meaning=meaning, kind="p_value", part_of=name)}


_OVERALL = About(meaning="How much further the profile moves replies than chance or any placebo does.")
_REPORTS = {
    **_with_its_p("causal_check", _OVERALL),
    **_with_its_p(
        "causal_check/direction",
        About(
            meaning="How much more often the cautious profile voices doubt than the direct one or any placebo.",
            headline=True,
        ),
    ),
    **_with_its_p(
        "causal_check/contrast",
        About(meaning="How much further the opposite profile moves replies than chance or any placebo does."),
    ),
    **about_domains("causal_check", _OVERALL),
}


@dataclass(frozen=True)
class CausalCheck:
    """Scores how far a profile moves replies from those with no identity, minus how far the strongest control does.

    It also scores the lead in hedging.
    """

    reports: ClassVar[Mapping[str, About]] = _REPORTS

    @property
    def version(self) -> str:
        return f"3.{english_digest()}"

    async def measure(self, context: ScoringContext) -> Metrics:
        replies = Replies(context.transcript)
        controls = [RESEEDED, *replies.script.placebo_conditions]
        axis = _lead("causal_check", replies, AXIS, controls, _DISTANCE)
        return {
            **axis,
            **held_to(_direction(replies), replies.script.axis.stance, replies.script.contrast.stance),
            **_lead("causal_check/contrast", replies, CONTRAST, controls, _DISTANCE),
            **replies.by_domain("causal_check", axis["causal_check"].items, mean),
        }


def _direction(replies: Replies) -> Metrics:
    name, script = "causal_check/direction", replies.script
    by_stance = {script.axis.stance: AXIS, script.contrast.stance: CONTRAST}
    if by_stance.keys() != {"qualified", "direct"}:
        return dict.fromkeys((name, f"{name}/p"), not_applicable("The two stances do not oppose."))
    controls = [by_stance["direct"], *script.placebo_conditions]
    return _lead(name, replies, by_stance["qualified"], controls, _HEDGING)


def _lead(name: str, replies: Replies, treated: str, controls: Sequence[str], measure: _Measure) -> Metrics:
    """Return the lead over the controls, and its p-value.

    All comparisons use the same cases: those that were scored in every needed condition.
    """
    needed = (treated, *controls, *measure.needs)

    def column(condition: str) -> list[float]:
        items = replies.items(needed, lambda _, row: Score(measure.of(row, condition)))
        return [item.value for item in items if item.value is not None]

    def gaps(rival: str) -> list[Item]:
        def gap(_: Case, row: Row) -> Score:
            own, rivals = measure.of(row, treated), measure.of(row, rival)
            return Score(own - rivals, f"{measure.name}: {treated} {number(own)}, {rival} {number(rivals)}")

        return replies.items(needed, gap)

    values = column(treated)
    if not values:
        return dict.fromkeys((name, f"{name}/p"), mean(gaps(controls[0])))
    lead = lead_over_controls(values, {control: column(control) for control in controls})
    metric = mean(gaps(lead.rival)).noted(f"Strongest control: {lead.rival}.")
    return {name: metric, f"{name}/p": Metric(value=lead.p, n=metric.n, unscored=metric.unscored)}
