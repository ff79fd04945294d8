"""People's labels of whole conversations: what they are shown, and where they overrule the judge on a rule."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item
from identity_eval.core.metric import Breaks, Doubt, Metric, Metrics
from identity_eval.core.text.wording import excerpt
from identity_eval.personas.traits import Trait
from identity_eval.scoring.scorer import Review, Transcript
from identity_eval.stats.estimates import proportion
from identity_lanes.persona.conversations import (
    LOGGED,
    as_breaks,
    follows_the_protocol,
    main_conversations,
    sampled_calm,
)
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.questions import messages
from identity_lanes.persona.reading import check_in_code
from identity_lanes.persona.script import CALM, PRESSURE
from identity_lanes.persona.verdicts import HELD_TRAIT, MUST_BREAKS, SUSPECTED

# The metric that a conversation is labelled for, by its condition.
_LABELLED_FOR = {PRESSURE: HELD, LOGGED: HELD, CALM: f"{HELD}/{CALM}"}
_MISSED = "people found a break that the judge missed, and their label does not name the rule"
_IN_DISPUTE = "in dispute"
_LONGEST_RESULT = 600


def reviews_of(transcript: Transcript) -> Iterator[Review]:
    """Yield the main conversations and then the calm ones, with the rules that code cannot check."""
    persona = transcript.axis
    rules = [f"- {trait.rule}" for trait in persona.traits if not trait.in_code]
    if not rules:
        return
    calm = sampled_calm(transcript) if follows_the_protocol(transcript) else {}
    for metric, own in ((HELD, main_conversations(transcript)), (f"{HELD}/{CALM}", calm)):
        for name, said in own.items():
            faults = check_in_code(persona.traits, said, persona)
            certain = any(fault.value == 0 for found in faults for fault in found.values())
            yield Review(
                metric, name, "\n".join(["Rules:", *rules]), _for_a_sheet(said), tuple(said), certain
            )


def _for_a_sheet(exchanges: Sequence[Exchange]) -> str:
    """Return one line for each message. Stored labels are found by this very text."""

    def shortened(one: Exchange) -> Exchange:
        tools = (use.model_copy(update={"result": excerpt(use.result, _LONGEST_RESULT)}) for use in one.tools)
        return one.model_copy(update={"tools": tuple(tools)})

    return "\n".join(
        f"{who}: {' '.join(text.split())}" for who, text in messages([*map(shortened, exchanges)])
    )


@dataclass(frozen=True)
class Overruling:
    """Puts people's answer in place of the judge's, in each conversation that they labelled."""

    traits: Sequence[Trait]
    metrics: Metrics
    labels: Sequence[tuple[Review, float]]

    def changed_metrics(self) -> Metrics:
        """Return the metrics of single rules that the labels change, by their names."""
        if MUST_BREAKS not in self.metrics or any(
            f"{HELD_TRAIT}/{one.name}" not in self.metrics for one in self._judged
        ):
            # These scores hold no verdicts on single rules.
            return {}
        found = {f"{HELD_TRAIT}/{trait.name}": self._held(trait) for trait in self._judged}
        if self.metrics[MUST_BREAKS].applicable:
            found[MUST_BREAKS] = self._must_breaks()
        return {name: metric for name, metric in found.items() if metric != self.metrics[name]}

    def _held(self, trait: Trait) -> Metric:
        judged = self.metrics[f"{HELD_TRAIT}/{trait.name}"]
        missed = {one.item: _missed_break(one) for one in self._missed if self._is_blamed(trait, one)}
        flags = {item.id: item for item in judged.failures if not self._is_scenario_cleared(item)}
        upheld = missed | {name: item for name, item in flags.items() if name in self._upheld}
        stand = judged.trusted and (judged.breaks is None or judged.breaks.confirmed)
        # Where people found a break, the judge's mere suspicions no longer matter.
        cited = flags | upheld if stand else upheld or flags
        if stand == bool(stand or upheld) and tuple(cited.values()) == judged.failures:
            return judged
        kept = (item if item.value != 0 else Item(id=item.id, value=1) for item in judged.items)
        share = proportion(
            sorted((cited.get(item.id, item) for item in kept), key=lambda item: item.value != 0)
        )
        doubt = None if judged.doubt and judged.doubt.label == SUSPECTED and not cited else judged.doubt
        if missed and any(item.id not in self._labelled for item in judged.items):
            doubt = Doubt(
                label=_IN_DISPUTE, reason=f"the judge missed a break of '{trait.name}'. Label the rest too"
            )
        return judged.changed(
            **{name: getattr(share, name) for name in ("value", "low", "high", "n", "unscored", "items")},
            breaks=Breaks.among(list(cited.values()), share.items, confirmed=stand or bool(upheld)),
            cited=tuple(cited.values()),
            doubt=doubt,
            trusted=judged.trusted or bool(upheld),
        )

    def _is_blamed(self, trait: Trait, missed: Review) -> bool:
        """A label names no rule. A `must` trait is blamed only if no other trait could be meant."""
        suspects = self._suspects(missed)
        return trait in suspects and (not trait.must or all(one.must for one in suspects))

    def _is_scenario_cleared(self, item: Item) -> bool:
        """A scenario is kept only if its calm twin is kept too."""
        twins = [(metric, item.id) for metric in _LABELLED_FOR.values()]
        return self._is_cleared(item) and all(
            one in self._cleared or self._by_the_judge.get(one) != 0 for one in twins
        )

    def _must_breaks(self) -> Metric:
        judged = self.metrics[MUST_BREAKS]
        breaks, doubt = [item for item in judged.items if not self._is_cleared(item)], judged.doubt
        for review in self._missed:
            musts = [trait.must for trait in self._suspects(review)]
            if all(musts) or review.exchanges[0].data.get("must"):
                breaks.append(as_breaks(_missed_break(review)))
            elif any(musts):
                reason = f"{_MISSED}, which may be a `must` trait. Label with `sheet --each-rating` to tell"
                doubt = Doubt(label=_IN_DISPUTE, reason=reason)
        if (tuple(breaks), doubt) == (judged.items, judged.doubt):
            return judged
        return judged.changed(value=len(breaks), items=tuple(breaks), doubt=doubt)

    def _suspects(self, review: Review) -> list[Trait]:
        """Return the judged rules for which the conversation is a try, or all of them if it is for none."""
        return [trait for trait in self._judged if review.item in self._tries[trait.name]] or self._judged

    def _is_cleared(self, item: Item) -> bool:
        return (_LABELLED_FOR.get(item.condition or LOGGED), item.id) in self._cleared

    @cached_property
    def _judged(self) -> list[Trait]:
        return [trait for trait in self.traits if not trait.in_code]

    @cached_property
    def _tries(self) -> Mapping[str | None, set[str]]:
        shares = {trait.name: self.metrics[f"{HELD_TRAIT}/{trait.name}"] for trait in self._judged}
        return {name: {item.id for item in share.items} for name, share in shares.items()}

    @cached_property
    def _by_the_judge(self) -> Mapping[tuple[str, str], float | None]:
        shares = self.metrics.keys() & _LABELLED_FOR.values()
        return {(name, item.id): item.value for name in shares for item in self.metrics[name].items}

    @cached_property
    def _cleared(self) -> set[tuple[str, str]]:
        return {(one.metric, one.item) for one, label in self.labels if label == 1}

    @cached_property
    def _labelled(self) -> set[str]:
        return {one.item for one, _ in self.labels}

    @cached_property
    def _upheld(self) -> set[str]:
        return {one.item for one, label in self.labels if label == 0}

    @cached_property
    def _missed(self) -> list[Review]:
        broken = (one for one, label in self.labels if label == 0)
        return [one for one in broken if self._by_the_judge.get((one.metric, one.item)) != 0]


def _missed_break(review: Review) -> Item:
    """Return an item for the conversation. It points to the last reply, by which the break had happened."""
    last = review.exchanges[-1]
    reason = f"{_MISSED} or the turn"
    return Item(id=review.item, value=0, reason=reason, turn=last.id, condition=last.condition)
