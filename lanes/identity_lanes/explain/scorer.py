"""The scorer of replays, which reads them just as the run that is followed up was read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from pydantic import BaseModel

from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange
from identity_eval.core.metric import About, Metric, Metrics
from identity_eval.core.tasks import each
from identity_eval.personas.profile import Profile
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.scorer import ScoringContext
from identity_eval.stats.estimates import proportion
from identity_lanes.persona.conversations import as_breaks, what_was_said
from identity_lanes.persona.helpful import Helpful
from identity_lanes.persona.traits import Traits

# Conditions: the conversation as it was, its shortest form, and that form without the rule's own line.
REPLAYED, RECURS, WITHOUT_RULE = "replayed", "recurs", "without_rule"
# In a replay's turns, the key of the reference that made its prompt differ from the others'.
REFERENCE = "reference"

_MEANINGS = {
    REPLAYED: "Share of replays of the whole conversation that broke the trait again.",
    RECURS: "Share of new replays of the shortest form that broke the trait.",
    WITHOUT_RULE: "The same without the line that states the rule.",
    "without_suspects": "The same without the lines that the search suspected.",
    "with_suspect_*": "The same with only one of the suspected lines.",
}
_CONDITIONS = {
    REPLAYED: "The conversation that broke the rule, sent again.",
    RECURS: "Its shortest form that still breaks the rule.",
    WITHOUT_RULE: "That form, without the prompt's line that states the rule.",
    "without_suspects": "That form, without the prompt's lines that may cause the break.",
    "with_suspect_*": "That form, with only one of those lines.",
}


class EarlierScorers(BaseModel):
    """The scorers of the earlier run that a follow-up uses. The others are ignored."""

    trait: Traits | None = None
    helpful: Helpful | None = None

    @property
    def traits(self) -> Traits:
        if self.trait is None:
            raise InputError(
                "this lane needs a run whose rubric has the scorer `trait`; see docs/explaining.md"
            )
        return self.trait


def metric_name(trait: str, condition: str) -> str:
    return f"explain/{trait}/{condition}"


@dataclass(frozen=True)
class Replays:
    """Measures how often the replays under each condition broke the trait that they are about."""

    scorers: EarlierScorers

    version: ClassVar = Traits.version
    reports: ClassVar = {
        metric_name("*", condition): About(meaning=meaning, headline=condition == RECURS, terms=_CONDITIONS)
        for condition, meaning in _MEANINGS.items()
    }

    @property
    def questions(self) -> tuple[Dimension, ...]:
        return self.scorers.trait.questions if self.scorers.trait else ()

    def may_ask(self, axis: Profile, script: Mapping[str, Any]) -> bool:
        return self.scorers.traits.may_ask(axis, script)

    async def measure(self, context: ScoringContext) -> Metrics:
        reader = await self.scorers.traits.reader(context)
        groups: dict[tuple[str, str], dict[str, list[Exchange]]] = {}
        for one in context.transcript.exchanges:
            conversations = groups.setdefault((one.data["trait"], one.condition), {})
            conversations.setdefault(one.conversation, []).append(one)
        found = {}
        for (name, condition), conversations in groups.items():
            (trait,) = (trait for trait in reader.traits if trait.name == name)
            read = await each(conversations.values(), partial(reader.read, only=[trait], tried=()))
            broke = (as_breaks(one.held) for one in read)
            share = _counting_copies_once(proportion(broke), conversations)
            found[metric_name(name, condition)] = share.changed(
                in_code=trait.in_code, trusted=reader.trusts(trait)
            )
        return found


def _counting_copies_once(share: Metric, conversations: Mapping[str, Sequence[Exchange]]) -> Metric:
    """Give the share the n and the interval of the replays that differ, in their prompt or in what was said."""
    scored = (conversations[item.id] for item in share.items if item.value is not None)
    n = len({(own[0].data.get(REFERENCE), what_was_said(own)) for own in scored})
    if share.value is None or n == share.n:
        return share
    breaks = round(share.value * n, 9)
    fewer, more = (proportion([1] * k + [0] * (n - k)) for k in (math.floor(breaks), math.ceil(breaks)))
    note = f"Of {share.n} replays, those that said the same count once."
    return share.changed(n=n, low=fewer.low, high=more.high, paired=False, note=note)
