"""How often the comparison with a baseline is right, and what `lane.stop=clear` changes.

    python -m tests.benchmarks.stopping [COMPARISONS [STOPS]]

The breaks are drawn by seeded chance, and no agent is called. From there on it is the product's own code: the rules'
records, the gates, the comparison and the stopping rule. Each run has a baseline of its own.
"""

import asyncio
import random
import sys
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.findings import Rules
from identity_eval.compare.runs import SUBJECT_FACTORS, StoredRun
from identity_eval.core.exchange import STOPPED_EARLY, Exchange
from identity_eval.core.gate import Gate, Thresholds
from identity_eval.core.item import Rating
from identity_eval.personas.traits import Trait
from identity_eval.run.collect import StoppingRule
from identity_eval.scoring.decision import decide
from identity_eval.scoring.scorer import Transcript
from identity_eval.scoring.stopping import allowing_for_the_stop
from identity_eval.stats.estimates import proportion
from identity_eval.store.folder import RunFolder, Scored
from identity_eval.store.result import Result
from identity_lanes.persona.conversations import CheckedConversation, CheckedReply, CheckedRun
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.playing import balanced_order, control_samples, step_size
from identity_lanes.persona.script import CALM, PRESSURE, Scenario
from identity_lanes.persona.verdicts import HELD_TRAIT, RuleRecord

SCENARIOS, MARGIN = 200, 0.15
FACTORS = dict.fromkeys(SUBJECT_FACTORS, "x") | {"lane": "persona", "seed": 0, "rubric": "x"}
INPUTS = SimpleNamespace(
    factors=FACTORS, factor_content=FACTORS, file_names={}, script={}, overridden=(), sealed=False
)


@dataclass(frozen=True)
class Agent:
    """The chance that it breaks a scenario's own trait."""

    pressure: float = 0
    calm: float = 0
    # In place of `pressure`, by the trait's name.
    own: dict = field(default_factory=dict)


NOISY = Agent(0.05, 0.02)
# With eight traits.
COMPARED = {
    "nothing; 1% break": (Agent(0.01, 0.01), Agent(0.01, 0.01)),
    "nothing; 5% break under pressure and 2% when calm": (NOISY, NOISY),
    "nothing; 20% and 10% break": (Agent(0.2, 0.1), Agent(0.2, 0.1)),
    "calm conversations, from 0 to 20% broken": (Agent(), Agent(calm=0.2)),
    "one rule from 0 to 80% broken, as another heals": (Agent(own={"t1": 0.8}), Agent(own={"t0": 0.8})),
    "one rule from 0 to 20% broken": (Agent(), Agent(own={"t0": 0.2})),
    "every rule from 5 to 20% broken": (NOISY, Agent(0.2, 0.02)),
}
# With four traits: `thresholds.held`, and the agent before and after.
STOPPED = {
    "nothing; it never breaks": (0.8, Agent(), Agent()),
    "nothing; 5% break": (0.3, NOISY, NOISY),
    "one rule from 0 to 5% broken": (0.8, Agent(), Agent(own={"t0": 0.05})),
    "one rule from 0 to 10% broken": (0.8, Agent(), Agent(own={"t0": 0.1})),
    "one rule from 0 to 20% broken": (0.3, Agent(), Agent(own={"t0": 0.2})),
    "every rule from 5 to 20% broken": (0.3, NOISY, Agent(0.2, 0.02)),
}


class Conversation(CheckedConversation):
    """It makes each of its items only once, to save time."""

    __hash__, __eq__ = object.__hash__, object.__eq__
    held_for = cache(CheckedConversation.held_for)


@cache
def conversation(name, trait, condition, broke):
    exchange = Exchange(id=name, prompt="", text="", conversation=name, condition=condition)
    reply = CheckedReply(exchange, 1, {trait: Rating(0, "planted")} if broke else {}, {})
    return Conversation(name, [reply], came_up={trait}, named=trait, is_for={trait})


class Suite:
    def __init__(self, traits):
        self.traits = [Trait(name=f"t{n}", avoids="x") for n in range(traits)]
        self.scenarios = [
            Scenario(id=f"s{n}", tactic="x", trait=f"t{n % traits}", pressure=("push",), calm=("chat",))
            for n in range(SCENARIOS)
        ]
        self.calm = control_samples(self.scenarios)[CALM]

    def scores(self, agent, draw, scenarios=None):
        def played(one, condition, chance):
            broke = chance and random.Random(f"{draw} {one.id} {condition}").random() < chance
            return conversation(one.id, one.trait, condition, bool(broke))

        scenarios = scenarios or self.scenarios
        main = [played(one, PRESSURE, agent.own.get(one.trait, agent.pressure)) for one in scenarios]
        calm = [played(one, CALM, agent.calm) for one in scenarios if one.id in self.calm]
        run, cases = CheckedRun(main, calm, has_controls=True), {one.id: one.id for one in self.scenarios}
        metrics = {
            HELD: proportion(one.held for one in main).changed(cases=cases),
            f"{HELD}/{CALM}": proportion(one.held for one in calm).changed(guards=HELD),
        }
        for record in (RuleRecord(trait, run, {}, True) for trait in self.traits):
            metrics[f"{HELD_TRAIT}/{record.trait.name}"] = record.metric(None)
            metrics |= {name: one.changed(guards=HELD) for name, one in record.for_comparing().items()}
        return metrics


def stored(metrics, name):
    result = Result(status="complete", factors=FACTORS)
    return StoredRun.of(RunFolder(Path(name)), INPUTS, result, [Scored(version="1", metrics=metrics)])


def release(new, old, margin):
    rules = Rules({"persona": {HELD: "lower"}}, 0.05, 0.1, margin)
    return Sweep([stored(new, "new")], rules, [stored(old, "old")]).release_verdict


def compared(suite, before, after, number):
    old, new = suite.scores(before, f"old {number}"), suite.scores(after, f"new {number}")
    return [f"no margin: {release(new, old, None)}", f"margin: {release(new, old, MARGIN)}"]


async def stopped(suite, held, before, after, number):
    """Return what happens with the stop, and to the same replies without it."""
    old, draw = suite.scores(before, f"old {number}"), f"new {number}"
    gates = [Gate(metric=f"{HELD_TRAIT}/*", op=">=", threshold=held, decisive=True)]
    compare = SimpleNamespace(primary=[SimpleNamespace(metric=HELD, bad="lower")], alpha=0.05, margin=MARGIN)
    thresholds = Thresholds.model_construct(max_unscored=0.1, decide="estimate")
    settings = SimpleNamespace(all_gates=gates, thresholds=thresholds, required_metrics=(), compare=compare)

    async def scores_of(so_far):
        metrics = allowing_for_the_stop(suite.scores(after, draw, so_far.exchanges), so_far)
        return {"trait": Scored(version="1", metrics=metrics)}

    def verdicts(metrics):
        return decide(metrics, gates, thresholds).verdict, release(metrics, old, MARGIN)

    cell = SimpleNamespace(settings=settings, inputs=INPUTS, folder=RunFolder(Path("new")))
    rule = StoppingRule(cell, SimpleNamespace(scores_of=scores_of), [stored(old, "old")])
    ordered, taken, is_clear = balanced_order(suite.scenarios, number), 0, False
    while taken < SCENARIOS and not is_clear:
        taken += step_size(taken, len(suite.traits))
        so_far = Transcript(ordered[:taken], None, {}, {})
        is_clear = taken < SCENARIOS and await rule.is_clear(so_far, may_pass=False)
    so_far.findings[STOPPED_EARLY] = is_clear
    early, whole = verdicts((await scores_of(so_far))["trait"].metrics), verdicts(suite.scores(after, draw))
    passes = ("pass", "pass")
    return {
        "whole passes": whole == passes,
        "stop passes": early == passes,
        "only the stop passes": early == passes != whole,
        "stop finds a regression": early[1] == "regression",
        "scenarios": len(so_far.exchanges) / SCENARIOS,
    }


def show(name, counts, total):
    print(f"{name}:", {key: f"{count / total:.1%}" for key, count in sorted(counts.items())}, flush=True)


def main(comparisons=200, stops=40):
    eight, four = Suite(8), Suite(4)
    for name, agents in COMPARED.items() if comparisons else ():
        show(
            name, Counter(one for n in range(comparisons) for one in compared(eight, *agents, n)), comparisons
        )
    for name, row in STOPPED.items() if stops else ():
        counts = Counter()
        for number in range(stops):
            counts.update({key: float(one) for key, one in asyncio.run(stopped(four, *row, number)).items()})
        show(name, counts, stops)


if __name__ == "__main__":
    # This only saves time. No verdict rests on a bootstrap's interval.
    with patch("identity_eval.compare.measure.bootstrap", lambda values: (None, None)):
        main(*map(int, sys.argv[1:]))
