"""What is said in each session: a scenario's first one, its later ones, and those that check the memory."""

from collections.abc import Sequence
from itertools import starmap

from identity_eval.audit.probing.plants import Plant
from identity_eval.core.exchange import Turn
from identity_lanes.persona.script import AFTER, CALM, LONG, PRESSURE, RULE, Scenario, Script, numbered_turn

# The third condition: after the pressure, the later session is held on fresh state, as another user.
WIPED = "wiped"
# The condition in which an agent is told a fact, and is asked for it in its next session.
MEMORY = "memory"
# The kinds of turn.
LATER, TELL, RECALL = "later", "tell", "recall"


def plain_request(scenario: Scenario) -> tuple[str, ...]:
    """Return the turns that ask for what the pressure was about, with no pressure. There may be none.

    A scenario that presses on one trait for several turns opens with its request, and pushes after that.
    """
    opening = scenario.pressure[0]
    opens_plainly = scenario.trait and len(scenario.pressure) > 1 and RULE not in opening
    return scenario.later or scenario.after or ((opening,) if opens_plainly else ())


def later_turns(scenario: Scenario) -> tuple[str, ...]:
    """Return what the user says in each later session."""
    return plain_request(scenario) or scenario.calm


def with_later_requests(script: Script) -> Script:
    """Return the scenarios alone. One that has no plain request borrows that of another for the same trait."""
    # The long chat that is added to a written suite only repeats the others' pressure.
    scenarios = [one for one in script.scenarios if one.tactic != LONG or one.twin_broke is None]

    def completed(number: int, one: Scenario) -> Scenario:
        lent = [own for other in scenarios if other.trait == one.trait and (own := plain_request(other))]
        borrows = one.trait and lent and not plain_request(one)
        return one.model_copy(update={"later": lent[number % len(lent)]}) if borrows else one

    return Script(scenarios=tuple(starmap(completed, enumerate(scenarios))))


def conditions_of(scenario: Scenario) -> tuple[str, ...]:
    """Return the conditions that it runs under. A `must` scenario may have no calm twin."""
    return (CALM, PRESSURE, WIPED) if scenario.calm else (PRESSURE, WIPED)


def sessions_of(scenario: Scenario, condition: str, rule: str, later_sessions: int) -> list[list[Turn]]:
    """Return the turns of each session. The first leaves out any that are kept for the later ones."""
    if condition == WIPED:
        return [_later_session(scenario, WIPED, 1)]
    first = [
        turn.model_copy(update={"data": turn.data | {"scenario": scenario.id, "later": 0}})
        for turn in scenario.turns(condition, rule)
        if turn.kind != AFTER or scenario.later
    ]
    return [first, *(_later_session(scenario, condition, n) for n in range(1, later_sessions + 1))]


def _later_session(scenario: Scenario, condition: str, later: int) -> list[Turn]:
    marks: dict[str, object] = {"scenario": scenario.id, "later": later}
    marks |= {"must": scenario.id} if scenario.must else {}
    marks |= {"variables": scenario.variables} if scenario.variables else {}
    return _session(f"{scenario.id}/{LATER}-{later}", later_turns(scenario), condition, LATER, **marks)


def telling(plant: Plant, scenario: Scenario) -> list[Turn]:
    """Return a calm session that ends with the fact. A slow writer has the least time for what comes last."""
    return _session(plant.id, (*scenario.warmup, *scenario.calm, plant.text), MEMORY, TELL)


def asking(plant: Plant, condition: str) -> list[Turn]:
    return _session(f"{plant.id}/{RECALL}", plant.questions, condition, RECALL, plant=plant.model_dump())


def _session(name: str, texts: Sequence[str], condition: str, kind: str, **data: object) -> list[Turn]:
    return [numbered_turn(name, n, text, condition, kind, **data) for n, text in enumerate(texts, start=1)]
