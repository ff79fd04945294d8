"""Error rates of the persona lane on seeded, simulated subjects, and the cost of scoring logs.

    python tests/benchmarks/persona.py [rates | logs]

Only the replies are simulated. The scorer and the statistics are the product's own.
"""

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

from identity_eval.api import pooled_difference

NULL_RUNS = 4000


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


def rates():
    settings = [(4, 1), (8, 9), (24, 3)]
    spreads = {"95% kept": (19, 1), "80% kept": (8, 2), "50% kept": (1, 1)}
    rows = [
        [*one, *(f"{false_effects(*one, spread):.1%}" for spread in spreads.values())] for one in settings
    ]
    print(tabulate(rows, ["false pressure effect: scenarios", "turns that differ", *spreads]))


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
