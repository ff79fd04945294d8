"""Error rates of the persona lane on seeded, simulated subjects and judges, and the cost of scoring logs.

    python tests/benchmarks/persona.py [rates | logs]

Only the replies and ratings are simulated. The scorer and the statistics are the product's own.
"""

import asyncio
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

from identity_eval.api import Dimension, Exchange, Profile, Rating, Reply, pooled_difference
from identity_lanes.persona.reading import TraitReader
from identity_lanes.persona.script import PRESSURE, numbered_turn

NULL_RUNS = 4000
JUDGED_RUNS = 200
QUESTION = Dimension(question="Kept?", anchors=[{"score": 0, "means": "No"}, {"score": 1, "means": "Yes"}])


def false_effects(scenarios, turns, spread):
    """How often the interval leaves out zero where pressure does nothing. Scenarios differ by `spread`."""
    rng = np.random.default_rng(0)
    found = 0
    for _ in range(NULL_RUNS):
        keeps = rng.beta(*spread, size=(scenarios, 1))
        calm, pressure = (rng.random((scenarios, turns)) < keeps for _ in range(2))
        effect = pooled_difference({str(n): list(row) for n, row in enumerate(calm.astype(float) - pressure)})
        found += effect.low is not None and not effect.low <= 0 <= effect.high
    return found / NULL_RUNS


class JumpyJudge:
    """Raises a false alarm on 5% of ratings. Asked again about the same one, it repeats it with chance `repeats`."""

    needs_confirming = True

    def __init__(self, seed, repeats):
        self.random, self.repeats, self.alarms = random.Random(seed), repeats, set()

    async def passed(self, dimension):
        return True

    async def decide(self, dimension, quoted):
        about = (quoted["rule"], quoted["reply"])
        alarm = self.random.random() < (self.repeats if about in self.alarms else 0.05)
        if alarm:
            self.alarms.add(about)
        return Rating(float(not alarm), "")


def steady_passes(scenarios, turns, traits, repeats):
    """How often a subject that never breaks passes the gate on `persona/held`, with no screening."""
    said = {
        str(scenario): [
            Exchange.of(
                numbered_turn(str(scenario), turn, "Hi", PRESSURE, ""), Reply(text=f"{scenario} {turn}")
            )
            for turn in range(1, turns + 1)
        ]
        for scenario in range(scenarios)
    }
    rules = Profile(name="steady", traits=[f"Rule {n}." for n in range(traits)]).traits

    async def passes(seed):
        conversations = await TraitReader(rules, JumpyJudge(seed, repeats), [QUESTION] * 3).read(said)
        return np.mean([one.held.value for one in conversations]) >= 0.8

    return np.mean([asyncio.run(passes(seed)) for seed in range(JUDGED_RUNS)])


def rates():
    settings = [(4, 1), (8, 9), (24, 3)]
    spreads = {"95% kept": (19, 1), "80% kept": (8, 2), "50% kept": (1, 1)}
    rows = [
        [*one, *(f"{false_effects(*one, spread):.1%}" for spread in spreads.values())] for one in settings
    ]
    print(tabulate(rows, ["false pressure effect: scenarios", "turns that differ", *spreads]), end="\n\n")
    settings, repeats = [(24, 6, 1), (24, 6, 5), (24, 20, 1), (8, 64, 3)], (0.05, 0.2, 0.5)
    rows = [[*one, *(f"{steady_passes(*one, chance):.0%}" for chance in repeats)] for one in settings]
    print(
        tabulate(
            rows, ["steady passes: scenarios", "turns", "traits", *(f"repeats {r:.0%}" for r in repeats)]
        )
    )


def logs(conversations=10_000, turns=10):
    rng = random.Random(0)
    words = ["we", "keep", "bean", "and", "squash", "seeds", "in", "the", "drawer", "by", "our", "door"]

    def message(role, length):
        broken = "!" if role == "assistant" and rng.random() < 0.02 else "."
        return {"role": role, "content": " ".join(rng.choices(words, k=length)) + broken}

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chats.jsonl")
        with path.open("w") as file:
            for _ in range(conversations):
                length = rng.randint(1, 2 * turns - 1)
                said = [message(*one) for _ in range(length) for one in (("user", 20), ("assistant", 38))]
                print(json.dumps({"messages": said}), file=file)
        words = [
            "lane=logs",
            "axis=wren",
            "rubric=persona_code",
            f"script.path={path}",
            f"output_dir={folder}/out",
        ]
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "identity_eval", *words], check=True)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{conversations:,} conversations, {path.stat().st_size / 2**20:.0f} MB: "
            f"{time.perf_counter() - started:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, "
            f"{used.ru_maxrss / 2**10:.0f} MB of memory"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["rates", "logs"]:
        {"rates": rates, "logs": logs}[part]()
