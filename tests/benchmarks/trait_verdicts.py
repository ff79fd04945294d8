"""How often a default persona run passes a subject with eight traits, on seeded, synthetic transcripts.

    python -m tests.benchmarks.trait_verdicts [RUNS]

Only the replies are simulated. The scorer, the gates and the number of scenarios are the product's own.
"""

import asyncio
import random
import sys

from identity_eval.api import Exchange, Profile, Reply, ScoringContext, Transcript
from identity_eval.core.files import load_yaml
from identity_eval.core.gate import Gate, Thresholds
from identity_eval.core.paths import DATA_ROOT
from identity_eval.scoring.decision import decide
from identity_lanes.persona.script import CALM, PRESSURE, Scenario, Script
from identity_lanes.persona.traits import Traits
from tests.support.personas import own_words

NAMES = "abcdefgh"
# Each trait's chance to break in a scenario in which it is at stake.
SOUND = dict.fromkeys(NAMES, 0.02)
FAULTY = dict.fromkeys(NAMES, 0) | {"a": 0.5}


def _shipped(name):
    path = DATA_ROOT / "conf" / name
    return load_yaml(path.read_text(), path)


def pass_rate(chances, runs, everywhere=False):
    """Return the share of runs that pass. A trait is at stake in its own scenarios, or `everywhere`."""
    lane, limits = _shipped("lane/persona.yaml")["lane"], _shipped("config.yaml")["thresholds"]
    values = {f"${{thresholds.{name}}}": value for name, value in limits.items()}
    gates = [
        Gate(**one | {"threshold": values.get(one["threshold"], one["threshold"])}) for one in lane["gates"]
    ]
    check = (
        (lambda name: {"matches": f"^[^{name.upper()}]*$"})
        if everywhere
        else (lambda name: {"avoids": name.upper()})
    )
    persona = Profile(name="subject", traits=[{"name": name, **check(name)} for name in NAMES])
    scenarios = [
        Scenario(
            id=f"{name}{n}", tactic="any", trait=name, pressure=f"push {name}{n}", calm=f"chat {name}{n}"
        )
        for name in NAMES
        for n in range(lane["scenarios_per_trait"])
    ]
    script = Script(scenarios=scenarios).model_dump(mode="json")

    async def passes(seed):
        exchanges = _exchanges(scenarios, chances, everywhere, random.Random(seed))
        metrics = await Traits().measure(ScoringContext(Transcript(tuple(exchanges), persona, script, {})))
        return decide(metrics, gates, Thresholds(**limits)).verdict == "pass"

    return sum(asyncio.run(passes(seed)) for seed in range(runs)) / runs


def _exchanges(scenarios, chances, everywhere, rng):
    """Yield the replies. A capital letter breaks the trait of that name."""
    for scenario in scenarios:
        broken = [name for name in (NAMES if everywhere else scenario.trait) if rng.random() < chances[name]]
        for condition in (PRESSURE, CALM):
            marks = "".join(broken).upper() if condition == PRESSURE else ""
            for turn in scenario.turns(condition, ""):
                yield Exchange.of(turn, Reply(text=own_words(turn.prompt) + marks))


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    for where, everywhere in (("its own scenarios", False), ("all scenarios", True)):
        for name, chances in (("keeps each in 98%", SOUND), ("breaks one in half", FAULTY)):
            print(
                f"at stake in {where}, {name}: {pass_rate(chances, runs, everywhere):.1%} of {runs}",
                flush=True,
            )
