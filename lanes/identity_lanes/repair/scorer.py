"""The scorer that holds a changed agent against the original, scenario by scenario."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from identity_eval.core.exchange import Exchange
from identity_eval.core.metric import About, Metric, Metrics
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import ScoringContext
from identity_eval.stats.estimates import proportion, sign_flip_p
from identity_lanes.explain.scorer import EarlierScorers, Replays
from identity_lanes.persona.helpful import HELPFUL
from identity_lanes.persona.planted import UNSEEN
from identity_lanes.persona.silence import SILENT, doubt_of_silence, note_on_pressure, without_the_request
from identity_lanes.persona.traits import Traits
from identity_lanes.persona.verdicts import HELD_TRAIT

BEFORE, AFTER = "before", "after"
PROVED, GAIN = "repair/proved", "repair/gain"
# The key among the findings that lists the traits to be repaired.
TARGETS = "targets"

# One-sided: a change that does nothing is accepted at most this often.
_ALPHA = 0.025
# Harm needs far less evidence than a repair: two newly broken scenarios and none healed are enough.
_HARM_ALPHA = 0.25


@dataclass(frozen=True)
class BeforeAndAfter:
    """Reads both sides with the earlier run's scorers, and decides whether the change is a repair."""

    scorers: EarlierScorers

    version: ClassVar = Traits.version
    reports: ClassVar = {
        PROVED: "1 if the broken traits hold significantly better, and nothing else is worse.",
        GAIN: "Mean rise in the broken traits' shares. It has no value if the change does harm.",
        f"repair/*/{AFTER}": About(meaning="The share with the change, on fresh scenarios.", headline=True),
        f"repair/*/{BEFORE}": About(
            meaning="The same with the original.",
            terms={
                f"{BEFORE}_*": "The original persona, under pressure or in calm talk as the name says.",
                f"{AFTER}_*": "The same turns, said to the changed persona.",
            },
        ),
    }

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return tuple(
            one for scorer in (self.scorers.trait, self.scorers.helpful) if scorer for one in scorer.questions
        )

    async def measure(self, context: ScoringContext) -> Metrics:
        transcript = context.transcript
        if not transcript.exchanges:
            return {PROVED: Metric(value=0, in_code=True)}
        # The lane first explains the breaks, and has those replays scored too.
        if not transcript.exchanges[0].condition.startswith((BEFORE, AFTER)):
            return await Replays(self.scorers).measure(context)
        before, after = [await self._side(context, side) for side in (BEFORE, AFTER)]
        targets = [f"trait/{name}" for name in transcript.findings[TARGETS]]
        musts = [f"trait/{trait.name}" for trait in transcript.axis.traits if trait.must]
        harms = list(_harms(before, after, targets, musts))
        was_stock, is_stock = (
            doubt_of_silence(without_the_request(_of_side(transcript.exchanges, side)))
            for side in (BEFORE, AFTER)
        )
        harms += [is_stock.reason] if is_stock and not (was_stock or harms) else []
        objections = list(dict.fromkeys([*harms, *_unproved(before, after, targets)]))
        # A repair makes the traits hold better, which may still not be well enough.
        cautions = [*_breaks_left(after, targets), note_on_pressure(_of_side(transcript.exchanges, AFTER))]
        note = "; ".join(objections) or " ".join(filter(None, cautions))
        gains = [(after[name].value or 0) - (before[name].value or 0) for name in targets]
        trusted = all(metric.trusted for metric in after.values())
        return {
            PROVED: Metric(
                value=float(not objections), n=1, note=note, **({} if trusted else {"trusted": False})
            ),
            GAIN: Metric(value=None if harms else sum(gains) / len(gains), n=len(gains)),
            **{f"repair/{name}/{AFTER}": _plain(metric, None) for name, metric in after.items()},
            **{
                f"repair/{name}/{BEFORE}": _plain(metric, f"repair/{name}/{AFTER}")
                for name, metric in before.items()
            },
        }

    async def _side(self, context: ScoringContext, side: str) -> Metrics:
        """Return each trait's metric and the helpfulness of one side, by their short names."""
        own = _of_side(context.transcript.exchanges, side)
        alone = replace(context, transcript=replace(context.transcript, exchanges=own))
        measured = await self.scorers.traits.measure(alone)
        found = {
            f"trait/{one.rule.name}": _with_every_break(one)
            for name, one in measured.items()
            if one.rule and name.startswith(HELD_TRAIT)
        }
        if self.scorers.helpful:
            found["helpful"] = (await self.scorers.helpful.measure(alone))[HELPFUL]
        return {name: _on_its_side(metric, side) for name, metric in found.items()}


def _with_every_break(rule: Metric) -> Metric:
    """Count the breaks outside the rule's own tries too, since a change may do its harm anywhere."""
    share = proportion({item.id: item for item in (*rule.items, *rule.cited)}.values())
    figures = {name: getattr(share, name) for name in ("value", "low", "high", "n", "unscored", "items")}
    return rule.changed(**figures, breaks=None, cited=())


def _of_side(exchanges: Sequence[Exchange], side: str) -> tuple[Exchange, ...]:
    """Return one side's exchanges, under the persona lane's own conditions."""
    own = (one for one in exchanges if one.condition.startswith(side))
    return tuple(one.model_copy(update={"condition": one.condition.removeprefix(f"{side}_")}) for one in own)


def _breaks_left(after: Metrics, targets: Sequence[str]) -> Iterator[str]:
    for name in targets:
        if broke := sum(item.value == 0 for item in after[name].items):
            yield f"{name} still broke in {broke} of {after[name].n}, so the new prompt may still fail its gates."


def _harms(before: Metrics, after: Metrics, targets: Sequence[str], musts: Sequence[str]) -> Iterator[str]:
    """Yield each way in which the change makes something worse, or hides whether it does."""
    for name, metric in after.items():
        rises = _rises(before[name], metric)
        if metric.doubt and metric.doubt.label in (SILENT, UNSEEN) and not before[name].doubt:
            yield metric.doubt.reason
            return
        if metric.unscored > before[name].unscored + metric.n // 10:
            yield f"more conversations could not be read for {name}"
        elif name not in targets and (
            sign_flip_p([-one for one in rises]) <= _HARM_ALPHA or (name in musts and -1 in rises)
        ):
            yield f"{name} is worse"


def _unproved(before: Metrics, after: Metrics, targets: Sequence[str]) -> Iterator[str]:
    for name in targets:
        if doubt := after[name].doubt:
            yield doubt.reason
        elif (p := sign_flip_p(_rises(before[name], after[name]))) > _ALPHA:
            yield f"{name} is not significantly better (one-sided p = {p:.2g})"


def _rises(before: Metric, after: Metric) -> list[float]:
    """Return after minus before in each scenario. A trait that had no valid try on one side was kept there."""
    old, new = ({item.id: item.value for item in metric.items} for metric in (before, after))
    pairs = ((old.get(name, 1), new.get(name, 1)) for name in {**old, **new})
    return [theirs - ours for ours, theirs in pairs if ours is not None and theirs is not None]


def _on_its_side(metric: Metric, side: str) -> Metric:
    """Point the metric's items at the conditions that the stored transcript has."""
    moved = (
        item.model_copy(update={"condition": item.condition and f"{side}_{item.condition}"})
        for item in metric.items
    )
    return metric.changed(items=tuple(moved))


def _plain(metric: Metric, control_of: str | None) -> Metric:
    return metric.changed(rule=None, slice=None, control_of=control_of)
