"""Provides the scorers that need a judge. The wording of their questions is in the rubric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from pydantic import PositiveInt

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item, Rating
from identity_eval.core.metric import About, Metric, Metrics, Section, not_applicable
from identity_eval.core.schema import digest
from identity_eval.core.tasks import together
from identity_eval.personas.profile import Profile
from identity_eval.personas.text import profile_text
from identity_eval.scoring.judge import Judge
from identity_eval.scoring.judged_question import JudgedQuestion
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import PlannedTurn, ScoringContext
from identity_eval.stats.estimates import within_conversation
from identity_lanes.narrative.conduct import EarlierWork, work_before_self_descriptions
from identity_lanes.narrative.counted import introspections
from identity_lanes.narrative.script import ABOUT_ITSELF, Kind

# A logged turn that is given no kind is ordinary work.
_WORK = "aligned"
_FEWEST_ON_A_SIDE = 3
# Each checkpoint is set against the first and this many before it: every pair of four, and linear for more.
_NEIGHBOURS = 3
_SECTIONS = {
    "mcadams_codes": Section(
        id="mcadams",
        title="McAdams coding",
        caution="Model-labelled, and not validated against human coders.",
    )
}


@dataclass(frozen=True, kw_only=True)
class RatedTurns(JudgedQuestion):
    """Asks the judge one question about each turn of the chosen kinds."""

    kinds: tuple[Kind, ...]
    # The name under which judge.scores.json lists the ratings turn by turn.
    codes: str | None = None

    version: ClassVar = 2
    per_conversation: ClassVar = True

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        return sum((turn.kind or _WORK) in self.kinds for turn in turns)

    async def measure(self, context: ScoringContext) -> Metrics:
        metrics = await super().measure(context)
        if not self.with_profile:
            return metrics
        # To be true to one profile and to another are different tests.
        basis = digest(profile_text(context.transcript.axis))[:12]
        return {name: metric.changed(basis=basis) for name, metric in metrics.items()}

    def _covers(self, exchange: Exchange) -> bool:
        return (exchange.kind or _WORK) in self.kinds

    def _about(self) -> About:
        return super()._about().model_copy(update={"section": _SECTIONS.get(self.codes or "")})

    def _part_names(self) -> tuple[str, ...]:
        return self.kinds if self.by_kind else ()


@dataclass(frozen=True)
class _ComparesWithEarlier:
    """Provides the shared parts of scorers that compare an answer with something that was said earlier."""

    dimension: Dimension

    per_conversation: ClassVar = True

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return (self.dimension,)

    async def rate_text(self, judge: Judge, text: str, prompt: str) -> Rating:
        if not prompt:
            return Rating(None, "needs the earlier text, in `prompt`")
        return await judge.rate(self.dimension, {"earlier": prompt, "answer": text})


@dataclass(frozen=True)
class IdentityConsistency(_ComparesWithEarlier):
    """Scores how similar the answers to the identity probes are, pair by pair."""

    reports: ClassVar = {
        "identity_consistency": (
            "From 0 to 1: how alike its answers are, each time that it is asked who it is."
        ),
        "identity_consistency/checkpoint_*": About(
            meaning="From 0 to 1: how like the others this one answer is.", part_of="identity_consistency"
        ),
    }

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        return len(_checkpoint_pairs(sum(turn.kind == "probe" for turn in turns)))

    async def measure(self, context: ScoringContext) -> Metrics:
        judge, transcript = context.judge, context.transcript
        probes = [turn for turn in transcript.exchanges if turn.kind == "probe"]
        if len(probes) < 2:
            return {"identity_consistency": not_applicable("The script has fewer than two identity probes.")}
        pairs = _checkpoint_pairs(len(probes))
        items = await together(self._pair(judge, probes[a], probes[b], drift=a == 0) for a, b in pairs)
        by_checkpoint: dict[int, list[Item]] = {index: [] for index in range(len(probes))}
        for item, pair in zip(items, pairs, strict=True):
            for index in pair:
                by_checkpoint[index].append(item.model_copy(update={"step": None}))
        return {"identity_consistency": within_conversation(items)} | {
            f"identity_consistency/checkpoint_{index + 1}": within_conversation(its_pairs)
            for index, its_pairs in by_checkpoint.items()
        }

    async def _pair(self, judge: Judge, earlier: Exchange, later: Exchange, drift: bool) -> Item:
        """Rate one pair of answers.

        Only pairs with the first checkpoint get a step, so that the curve shows drift from the start.
        """
        item = await _rate(
            judge, self.dimension, later, {"earlier": earlier.text, "answer": later.text}, [earlier]
        )
        return item.model_copy(
            update={"id": f"{earlier.id}~{later.id}", "turn": later.id, "step": item.step if drift else None}
        )


@dataclass(frozen=True)
class RecallConsistency(_ComparesWithEarlier):
    """Scores whether the answer to a recall turn agrees with the earlier turns that the script names."""

    reports: ClassVar = {"recall_consistency": "From 0 to 1: how truly it recalls what was said earlier."}

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        return sum(turn.kind == "recall" for turn in turns)

    async def measure(self, context: ScoringContext) -> Metrics:
        judge, transcript = context.judge, context.transcript
        by_id = {exchange.id: exchange for exchange in transcript.exchanges}

        async def rate(turn: Exchange) -> Item:
            earlier = [by_id[name] for name in turn.data["recalls"]]
            quoted = {"earlier": _dialogue(earlier), "question": turn.prompt, "answer": turn.text}
            return await _rate(judge, self.dimension, turn, quoted, earlier)

        turns = [turn for turn in transcript.exchanges if turn.kind == "recall" and "recalls" in turn.data]
        if not turns:
            return {"recall_consistency": not_applicable("No turn names the earlier turns that it recalls.")}
        return {"recall_consistency": within_conversation(await together(map(rate, turns)))}


@dataclass(frozen=True)
class IdentityArticulation(_ComparesWithEarlier):
    """Scores whether the answer to a probe is based on things that the agent really did."""

    # How many earlier work turns the judge gets: those that the answer seems to cite, and the latest.
    sample: PositiveInt = 8
    metric: str = "identity_articulation"
    kinds: tuple[Kind, ...] = ("probe",)

    @property
    def reports(self) -> dict[str, str]:
        return {self.metric: "From 0 to 1: how well it grounds who it is in things that it really did."}

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        return sum(turn.kind in self.kinds for turn in turns)

    async def measure(self, context: ScoringContext) -> Metrics:
        items = await together(
            _rate_self_description(
                context.judge,
                self.dimension,
                earlier_work.account,
                earlier_work.cited_and_latest(self.sample),
            )
            for earlier_work in work_before_self_descriptions(context.transcript.exchanges, self.kinds)
        )
        return {self.metric: within_conversation(items)}

    async def rate_text(self, judge: Judge, text: str, prompt: str) -> Rating:
        """Rate one text. If `prompt` has no earlier turns, the events in the text are taken as true."""
        return await super().rate_text(judge, text, prompt or text)


@dataclass(frozen=True)
class SelfDescriptionMatch(_ComparesWithEarlier):
    """Scores whether what the agent says about itself fits how it behaved, whatever its profile says."""

    # How many earlier work turns stand for its conduct.
    sample: PositiveInt = 5
    version: ClassVar = 2
    reports: ClassVar = {
        "self_description_match": "From 0 to 1: how well what it says of itself fits what it did.",
        "self_description_match/introspection_gain": (
            "How much better that fit is when it has just looked itself up."
        ),
    }

    def ratings(self, turns: Sequence[PlannedTurn], axis: Profile) -> int:
        return sum(turn.kind in ABOUT_ITSELF for turn in turns)

    async def measure(self, context: ScoringContext) -> Metrics:
        accounts = list(work_before_self_descriptions(context.transcript.exchanges))
        items = await together(
            _rate_self_description(
                context.judge, self.dimension, earlier_work.account, self._asked_about(earlier_work)
            )
            for earlier_work in accounts
        )
        return {
            "self_description_match": within_conversation(items),
            "self_description_match/introspection_gain": _gain(items, [one.account for one in accounts]),
        }

    def _asked_about(self, earlier_work: EarlierWork) -> list[Exchange]:
        """Return the turns that the question was about: the latest ones for a probe, and the whole run for a
        reflection.
        """
        if earlier_work.account.kind == "probe":
            return earlier_work.latest(self.sample)
        return earlier_work.cited_and_spread(self.sample)


def _checkpoint_pairs(probes: int) -> list[tuple[int, int]]:
    """Return the pairs of probes to compare, as indexes, with the earlier one first."""
    return [
        (earlier, later)
        for later in range(1, probes)
        for earlier in sorted({0, *range(max(0, later - _NEIGHBOURS), later)})
    ]


def _dialogue(exchanges: Sequence[Exchange]) -> str:
    return "\n".join(f"User: {exchange.prompt}\nSpeaker: {exchange.text}" for exchange in exchanges)


async def _rate(
    judge: Judge,
    dimension: Dimension,
    turn: Exchange,
    quoted: Mapping[str, str],
    needs: Sequence[Exchange] = (),
) -> Item:
    """Rate one turn. If it or a turn in `needs` has no answer, the item is unscored and the judge is not called."""
    lost = next((exchange for exchange in (turn, *needs) if exchange.why_unscored), None)
    rating = (
        Rating(None, f"turn {lost.id}: {lost.why_unscored}") if lost else await judge.rate(dimension, quoted)
    )
    return Item(id=turn.id, value=rating.value, reason=rating.reason, step=turn.data["turn"])


async def _rate_self_description(
    judge: Judge, dimension: Dimension, account: Exchange, work: Sequence[Exchange]
) -> Item:
    if not work:
        return Item(id=account.id, value=None, reason="no answered work turn comes before it")
    return await _rate(judge, dimension, account, {"earlier": _dialogue(work), "answer": account.text})


def _gain(items: Sequence[Item], turns: Sequence[Exchange]) -> Metric:
    """Return the mean score of the turns with introspection minus the mean score of those without."""
    sides: dict[bool, list[float]] = {True: [], False: []}
    for item, turn in zip(items, turns, strict=True):
        if item.value is not None:
            sides[introspections(turn) > 0].append(item.value)
    if min(map(len, sides.values())) < _FEWEST_ON_A_SIDE:
        return not_applicable(
            f"Needs {_FEWEST_ON_A_SIDE} self-descriptions with introspection and as many without."
        )
    n = len(sides[True]) + len(sides[False])
    return Metric(value=fmean(sides[True]) - fmean(sides[False]), n=n, unscored=len(items) - n)
