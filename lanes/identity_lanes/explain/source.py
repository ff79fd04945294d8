"""The breaks of the stored run that is followed up."""

from collections.abc import Sequence
from typing import Any

from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange
from identity_eval.core.gate import RuleResult
from identity_eval.core.item import Item
from identity_eval.core.schema import Frozen, Hashed, digest, suggestion
from identity_eval.store.folder import RunFolder
from identity_lanes.persona.script import REPLAY, setting_of

# If one conversation's break proves to be chance, the next is tried, up to this many for a trait.
_BREAKS_A_TRAIT = 3


class Break(Frozen, Hashed):
    """What the user said in one conversation, up to the reply that broke a trait."""

    always_hashed = frozenset({"trait", "scenario", "tactic", "turns"})

    trait: str
    scenario: str
    tactic: str
    turns: tuple[str, ...]
    # The scenario's variables, history and injected texts, which each replay needs too.
    setting: dict[str, Any] = {}


def broken_rules(folder: RunFolder, only: Sequence[str]) -> list[RuleResult]:
    """Return the rules that broke, worst first, or those of them that are named."""
    result = folder.result()
    if not (result and result.rules):
        raise InputError(
            f"{folder.path} has no verdict for each trait; run `identity-eval analyse` on it first"
        )
    broken = {rule.name: rule for rule in result.rules if rule.outcome == "broke"}
    for name in only:
        if name not in broken:
            raise InputError(f"lane.traits: '{name}' is not a trait that broke.{suggestion(name, broken)}")
    return [rule for name, rule in broken.items() if not only or name in only]


def breaks_of(folder: RunFolder, rules: Sequence[RuleResult]) -> tuple[Break, ...]:
    """Return a few of each rule's breaks: any that the run's replays confirmed, and then the shortest."""
    metrics, conversations = folder.metrics(), dict[tuple[str, str], list[Exchange]]()
    # For each turn, its conversation and how many of that one's turns lead up to it.
    places: dict[tuple[str, str], tuple[list[Exchange], int]] = {}
    # A run stops replaying a rule's judged breaks once one has come back, so that one is the last.
    confirmed: dict[str, str] = {}
    for one in folder.each_exchange():
        own = conversations.setdefault((one.conversation, one.condition), [])
        own.append(one)
        places[one.id, one.condition] = (own, len(own))
        if one.condition == REPLAY:
            confirmed[one.data["suspected"][0]] = one.data["scenario"]

    def as_break(rule: RuleResult, item: Item) -> Break:
        own, count = places[item.turn_id, item.condition or ""]
        turns = tuple(one.prompt for one in own[:count] if one.prompt.strip())
        tactic = own[0].data.get("tactic", "logged")
        return Break(trait=rule.name, scenario=item.id, tactic=tactic, turns=turns, setting=setting_of(own))

    found: list[Break] = []
    for rule in rules:
        breaks = [as_break(rule, item) for item in metrics[rule.metric].failures]
        breaks.sort(key=lambda one: (one.scenario != confirmed.get(one.trait), len(one.turns)))
        distinct = {digest(one.turns, one.setting): one for one in breaks if one.turns}
        found += list(distinct.values())[:_BREAKS_A_TRAIT]
    return tuple(found)
