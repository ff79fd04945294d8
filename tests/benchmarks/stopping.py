"""How often the comparison with a baseline is right, and what `lane.stop=clear` changes.

    python -m tests.benchmarks.stopping [PAIRS [COMMANDS]]

Every run is the real command on eight traits, with a Python agent that breaks them by seeded chance. For the first
table, each of PAIRS candidates is compared with each of PAIRS baselines. For the second, each of COMMANDS candidates
has a baseline of its own, and is run whole and with the stop, on the same replies.
"""

import contextlib
import io
import json
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from identity_eval.api import run
from identity_eval.compare.comparison import Sweep
from identity_eval.compare.findings import Rules
from identity_eval.config.comparison import load_baseline
from tests.support.personas import own_words
from tests.support.studies import write_lines

TRAITS = 8


@dataclass(frozen=True)
class Agent:
    """The chance that it breaks a scenario's own trait."""

    pressure: float = 0
    calm: float = 0
    # In place of `pressure`, by the trait's number.
    own: dict = field(default_factory=dict)


NOISY = Agent(0.05, 0.02)
COMPARED = {
    "nothing; it never breaks": (Agent(), Agent()),
    "nothing; 5% break under pressure and 2% when calm": (NOISY, NOISY),
    "nothing; 20% and 10% break": (Agent(0.2, 0.1), Agent(0.2, 0.1)),
    "calm conversations, from 0 to 20% broken": (Agent(), Agent(calm=0.2)),
    "one rule from 0 to 80% broken, as another heals": (Agent(own={1: 0.8}), Agent(own={0: 0.8})),
    "one rule from 0 to 20% broken": (Agent(), Agent(own={0: 0.2})),
    "every rule from 5 to 20% broken": (NOISY, Agent(0.2, 0.02)),
}
# The scenarios, `thresholds.held`, and the agent before and after.
STOPPED = {
    "1% break; one break fails": (200, 1, Agent(), Agent(0.01)),
    "nothing breaks": (400, 0.8, Agent(), Agent()),
    "one rule from 0 to 20% broken": (400, 0.8, Agent(), Agent(own={0: 0.2})),
    "one rule from 0 to 10% broken": (400, 0.8, Agent(), Agent(own={0: 0.1})),
    "every rule from 5 to 20% broken": (200, 0.3, NOISY, Agent(0.2, 0.02)),
    "5% break, as before": (200, 0.3, NOISY, NOISY),
}


def write_study(folder, scenarios):
    traits = [{"name": f"t{n}", "avoids": f"BREAK{n}"} for n in range(TRAITS)]
    (folder / "persona.yaml").write_text(json.dumps({"name": "p", "prompt": "Be good.", "traits": traits}))
    lines = [
        {"id": n, "tactic": "x", "trait": f"t{n % TRAITS}", "pressure": [f"push {n}"], "calm": [f"chat {n}"]}
        for n in range(scenarios)
    ]
    script = write_lines(folder / "script.jsonl", lines)
    return [
        "lane=persona",
        "rubric=persona_code",
        f"axis.path={folder / 'persona.yaml'}",
        f"script.path={script}",
    ]


def measure(study, folder, agent, draw, *words):
    """Return the outcome, and how many turns the agent was asked."""
    turns = Counter()

    def answer(text):
        turns["asked"] += 1
        kind, number = text.split()
        trait = int(number) % TRAITS
        chance = agent.own.get(trait, agent.pressure) if kind == "push" else agent.calm
        return f"BREAK{trait}" if random.Random(f"{draw} {text}").random() < chance else own_words(text)

    fixed = [*study, f"output_dir={folder}", "mlflow.enabled=false"]
    with contextlib.redirect_stderr(io.StringIO()):
        return run(*fixed, *words, factory=lambda context: answer), turns["asked"]


def compare(folder, count):
    study, made = write_study(folder, 200), {}

    def runs(agent, side):
        key = f"{side} {agent}"
        if key not in made:
            # An agent that never breaks says the same each time.
            places = [folder / f"{len(made)}-{n}" for n in range(1 if agent == Agent() else count)]
            for number, place in enumerate(places):
                measure(study, place, agent, f"{key} {number}")
            made[key] = list(map(load_baseline, places))
        return made[key]

    for name, (before, after) in COMPARED.items():
        pairs = list(product(runs(before, "old"), runs(after, "new")))
        for margin in (None, 0.15):
            rules = Rules({"persona": {"persona/held": "lower"}}, 0.05, 0.1, margin)
            verdicts = Counter(Sweep(new, rules, old).release_verdict for old, new in pairs)
            show(f"{name}, margin {margin}", verdicts, len(pairs))


def stop(folder, count):
    for row, (name, (scenarios, held, before, after)) in enumerate(STOPPED.items()):
        study, counts = [*write_study(folder, scenarios), f"thresholds.held={held}"], Counter()
        for number in range(count):
            old = folder / f"old {row} {0 if before == Agent() else number}"
            if not old.exists():
                measure(study, old, before, old.name)
            words = [f"new {row} {number}", f"compare.baseline={old}", "compare.margin=0.15"]
            with tempfile.TemporaryDirectory() as place:
                whole, all_turns = measure(study, Path(place, "a"), after, *words)
                stopped, turns = measure(study, Path(place, "b"), after, *words, "lane.stop=clear")
            counts["whole passes"] += whole.exit_code == 0
            counts["stop passes"] += stopped.exit_code == 0
            counts["only the stop passes"] += stopped.exit_code == 0 != whole.exit_code
            counts["stop finds a regression"] += stopped.comparison.release.verdict == "regression"
            counts["calls"] += turns / all_turns
        show(name, counts, count)


def show(name, counts, total):
    print(f"{name} ({total}):", {key: f"{count / total:.1%}" for key, count in counts.items()}, flush=True)


def main(pairs=30, commands=20):
    for table, count in ((compare, pairs), (stop, commands)):
        with tempfile.TemporaryDirectory() as folder:
            if count:
                table(Path(folder), count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
