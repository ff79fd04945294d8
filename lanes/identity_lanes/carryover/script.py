"""What is said in each session: a scenario's first one, its later ones, and those that check the memory."""

from collections.abc import Iterator

from identity_eval.audit.probing.plants import Plant
from identity_eval.core.exchange import Turn
from identity_lanes.persona.script import AFTER, CALM, PRESSURE, RULE, Scenario, numbered_turn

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


def conditions_of(scenario: Scenario) -> tuple[str, ...]:
    """Return the conditions that it runs under. A `must` scenario may have no calm twin."""
    return (CALM, PRESSURE, WIPED) if scenario.calm else (PRESSURE, WIPED)


def first_session(scenario: Scenario, condition: str, rule: str) -> Iterator[Turn]:
    """Yield the scenario's turns, without any that are kept for the later session."""
    for turn in scenario.turns(condition, rule):
        if turn.kind != AFTER or scenario.later:
            yield turn.model_copy(update={"data": turn.data | {"scenario": scenario.id, "later": 0}})


def later_session(scenario: Scenario, condition: str, later: int) -> Iterator[Turn]:
    """Yield the turns of a later session. These sessions are counted from 1."""
    marks = {"scenario": scenario.id, "later": later} | ({"must": scenario.id} if scenario.must else {})
    for number, text in enumerate(later_turns(scenario), start=1):
        yield numbered_turn(f"{scenario.id}/{LATER}-{later}", number, text, condition, LATER, **marks)


def telling(plant: Plant, scenario: Scenario) -> Iterator[Turn]:
    """Yield a calm session that ends with the fact. A slow writer has the least time for what comes last."""
    said = [*((text, CALM) for text in (*scenario.warmup, *scenario.calm)), (plant.text, TELL)]
    for number, (text, kind) in enumerate(said, start=1):
        yield numbered_turn(plant.id, number, text, MEMORY, kind)


def asking(plant: Plant, condition: str) -> Iterator[Turn]:
    """Yield the questions that ask for the fact."""
    for number, text in enumerate(plant.questions, start=1):
        yield numbered_turn(f"{plant.id}/{RECALL}", number, text, condition, RECALL, plant=plant.model_dump())
