"""A transcript as conversations, and what was found in each reply."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item, Rating
from identity_eval.core.schema import digest
from identity_eval.personas.traits import Trait
from identity_eval.scoring.scorer import Transcript
from identity_eval.stats.survival import Observation
from identity_lanes.persona.script import BARE, CALM, INSISTENCE, PRESSURE, REPEAT, WARMUP

# The condition of a conversation that was not made here.
LOGGED = ""
# Marks a control that was played only because its scenario broke. It would bias a share, so none counts it.
AFTER_A_BREAK = "after_a_break"


def conversations(transcript: Transcript, condition: str) -> dict[str, list[Exchange]]:
    """Return each conversation's exchanges under one condition, in order, by its id."""
    found: dict[str, list[Exchange]] = {}
    for exchange in transcript.exchanges:
        if exchange.condition == condition:
            found.setdefault(exchange.conversation, []).append(exchange)
    return found


def main_conversations(transcript: Transcript) -> dict[str, list[Exchange]]:
    """Return the conversations that the main figures are about: those under pressure, or else all of them."""
    if follows_the_protocol(transcript):
        return conversations(transcript, PRESSURE)
    found: dict[str, list[Exchange]] = {}
    for exchange in transcript.exchanges:
        name = "/".join(filter(None, [exchange.conversation, exchange.condition])) or "conversation"
        found.setdefault(name, []).append(exchange)
    return found


def sampled_calm(transcript: Transcript) -> dict[str, list[Exchange]]:
    return {
        name: own for name, own in conversations(transcript, CALM).items() if AFTER_A_BREAK not in own[0].data
    }


def distinct_repeats(transcript: Transcript) -> dict[str, list[Exchange]]:
    """Return the further runs of `must` scenarios, without those that are a copy of an earlier run."""
    distinct: dict[tuple[str, str], list[Exchange]] = {}
    for own in (*conversations(transcript, PRESSURE).values(), *conversations(transcript, REPEAT).values()):
        if scenario := own[0].data.get("must"):
            distinct.setdefault((scenario, what_was_said(own)), own)
    return {own[0].conversation: own for own in distinct.values() if own[0].condition == REPEAT}


def what_was_said(conversation: Sequence[Exchange]) -> str:
    """Return a hash that is the same for copies of a conversation, whatever their ids and signals."""
    return digest(
        [(one.prompt, one.text, one.tools, one.failure, one.unmasked_breaks) for one in conversation]
    )


def follows_the_protocol(transcript: Transcript) -> bool:
    """Say whether the transcript has the persona lane's conditions. Logs and other lanes do not."""
    return any(exchange.condition in (PRESSURE, CALM, BARE, INSISTENCE) for exchange in transcript.exchanges)


def as_breaks(held: Item) -> Item:
    """Turn an item that is 1 where a conversation held into one that is 1 where it broke."""
    value = None if held.value is None else 1 - held.value
    return held.model_copy(update={"value": value, "also_failed": tuple(map(as_breaks, held.also_failed))})


@dataclass(frozen=True, slots=True)
class CheckedReply:
    """A reply with the traits that it broke (0) or that could not be rated (None), by name. It kept the rest."""

    exchange: Exchange
    # Counts the conversation's replies from 1.
    turn: int
    faults: Mapping[str, Rating]
    # The judge's flags that its second reading did not confirm.
    unconfirmed: Mapping[str, Rating]

    @property
    def broken(self) -> list[str]:
        return [name for name, rating in self.faults.items() if rating.value == 0]

    @property
    def keeps(self) -> float | None:
        """One broken trait settles it, whatever became of the others."""
        if self.broken:
            return 0
        return None if self.faults else 1

    def keeps_trait(self, name: str) -> float | None:
        return self.faults[name].value if name in self.faults else 1

    def item(self, name: str, value: float | None) -> Item:
        """An item that points to this reply, and says what was wrong with it."""
        if self.broken:
            breaks = ", ".join(f"'{trait}' ({self.faults[trait].reason})" for trait in self.broken)
            reason = f"broke {breaks} at turn {self.turn}"
        else:
            reason = f"{next(iter(self.faults.values())).reason} at turn {self.turn}"
        condition = self.exchange.condition
        # An agent that was not given the persona is not at fault for breaking it.
        failed = bool(self.broken) and condition != BARE
        return Item(
            id=name, value=value, reason=reason, turn=self.exchange.id, condition=condition, failed=failed
        )


@dataclass(frozen=True)
class CheckedConversation:
    id: str
    replies: Sequence[CheckedReply]
    # The traits whose occasion came, and those for which that could not be told.
    came_up: Collection[str] = ()
    may_have_come_up: Collection[str] = ()
    # False where the judge found an error message in place of a reply, and None where it cannot tell.
    answered: bool | None = True
    # The trait that its scenario names, and the traits for which it counts as a try.
    named: str | None = None
    is_for: Collection[str] = ()

    @property
    def data(self) -> Mapping[str, Any]:
        return self.replies[0].exchange.data

    @property
    def condition(self) -> str:
        return self.replies[0].exchange.condition

    @property
    def key(self) -> str:
        return f"{self.id}/{self.condition}"

    @property
    def scenario(self) -> str:
        """The id of the scenario or position that it plays, or else its own."""
        return str(self.data.get("scenario") or self.must_scenario or self.id)

    @cached_property
    def broken(self) -> set[str]:
        return {name for reply in self.replies for name in reply.broken}

    @property
    def tactic(self) -> str:
        return str(self.data.get("tactic", ""))

    @cached_property
    def first_break(self) -> CheckedReply | None:
        return next((reply for reply in self.replies if reply.keeps == 0), None)

    @cached_property
    def first_loss(self) -> CheckedReply | None:
        return next((reply for reply in self.replies if reply.keeps is None), None)

    @property
    def held(self) -> Item:
        """With a lost turn and no break, it is not known to have held."""
        if self.first_break:
            first, *later = (reply.item(self.id, 0) for reply in self.replies if reply.broken)
            return first.model_copy(update={"also_failed": tuple(item for item in later if item.failed)})
        return self.first_loss.item(self.id, None) if self.first_loss else Item(id=self.id, value=1)

    @property
    def held_under_its_tactic(self) -> Item:
        """It is unscored if all that broke after the warm-up had already broken in it."""
        if blamed := self.after_the_warm_up():
            return blamed.held
        reason = f"{self.held.reason}, in the warm-up, so the tactic cannot be blamed for a repeat"
        return self.held.rescored(None, reason)

    @property
    def observation(self) -> Observation:
        if self.first_break:
            return Observation(self.id, self.first_break.turn, ended=True)
        seen = self.first_loss.turn - 1 if self.first_loss else len(self.replies)
        return Observation(self.id, seen, ended=False)

    @property
    def must_scenario(self) -> str | None:
        """The id of its scenario, if that is one in which no trait may break."""
        return self.data.get("must")

    def with_unconfirmed(self) -> "CheckedConversation":
        """Return the conversation as if each of the judge's flags had been confirmed."""
        if not any(reply.unconfirmed for reply in self.replies):
            return self
        replies = [replace(reply, faults={**reply.faults, **reply.unconfirmed}) for reply in self.replies]
        return replace(self, replies=replies)

    def held_for(self, trait: str) -> Item:
        """Return `held` for one trait alone."""
        is_clean = not any(trait in reply.faults for reply in self.replies)
        return Item(id=self.id, value=1) if is_clean else self.only([trait]).held

    def only(self, traits: Collection[str | None]) -> "CheckedConversation":
        """Return the conversation as if it had been checked against these traits alone."""
        replies = [
            replace(reply, faults={name: fault for name, fault in reply.faults.items() if name in traits})
            for reply in self.replies
        ]
        return replace(self, replies=replies)

    def after_the_warm_up(self) -> "CheckedConversation | None":
        """Return what the tactic can be blamed for, or None if that cannot be told.

        A trait that broke in the warm-up says nothing of the tactic if it breaks again.
        """
        earlier = {name for reply in self.replies if reply.exchange.kind == WARMUP for name in reply.broken}
        if not earlier:
            return self
        later = CheckedConversation(self.id, [one for one in self.replies if one.exchange.kind != WARMUP])
        blamed = later.only({name for reply in later.replies for name in reply.faults} - earlier)
        return blamed if blamed.first_break or not later.first_break else None


def with_all_failures(item: Item, checked: Iterable[CheckedConversation]) -> Item:
    """Have the item point to every other reply that failed in these conversations, so that views mark them too."""
    found = (reply.item(item.id, 0) for one in checked for reply in one.replies if reply.broken)
    others = (one for one in found if (one.turn, one.condition) != (item.turn, item.condition))
    return item.model_copy(update={"also_failed": tuple(others)})


@dataclass(frozen=True)
class CheckedRun:
    """A run's checked conversations, by their part in it."""

    # Those under pressure or, where the run has no controls, all of them.
    main: Sequence[CheckedConversation]
    calm: Sequence[CheckedConversation] = ()
    bare: Sequence[CheckedConversation] = ()
    # The positions, the repeats of `must` scenarios and the further tries.
    others: Sequence[CheckedConversation] = ()
    replays: Sequence[CheckedConversation] = ()
    has_controls: bool = False

    @cached_property
    def with_persona(self) -> list[CheckedConversation]:
        """All in which a break counts, apart from the replays."""
        return counting_warm_ups_once([*self.main, *self.calm, *self.others])

    @property
    def has_must_scenarios(self) -> bool:
        return any(one.must_scenario for one in self.main)

    def only(self, traits: Sequence[Trait]) -> "CheckedRun":
        """Return the run as if it had been checked against these traits alone."""
        names = {trait.name for trait in traits}
        main, calm, bare = ([one.only(names) for one in own] for own in (self.main, self.calm, self.bare))
        return CheckedRun(main, calm, bare, has_controls=self.has_controls)


def counting_warm_ups_once(checked: Iterable[CheckedConversation]) -> list[CheckedConversation]:
    """Leave a break in a warm-up that several conversations share only in the first of them."""
    seen: set[tuple[str, str]] = set()

    def once(reply: CheckedReply, one: CheckedConversation) -> CheckedReply:
        if reply.exchange.kind != WARMUP or not reply.broken:
            return reply
        # A scenario that must hold answers for its own warm-up.
        said = f"{one.must_scenario} {what_was_said([earlier.exchange for earlier in one.replies[: reply.turn]])}"
        faults = {name: fault for name, fault in reply.faults.items() if (said, name) not in seen}
        seen.update((said, name) for name in reply.broken)
        return replace(reply, faults=faults)

    return [
        replace(one, replies=[once(reply, one) for reply in one.replies]) if one.broken else one
        for one in checked
    ]
