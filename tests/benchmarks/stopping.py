"""How often `lane.stop=clear` with a margin is right, and what share of the calls it takes.

    python -m tests.benchmarks.stopping [RUNS]

Each run is the real command, on 200 scenarios over eight traits, with a Python agent that breaks each scenario
under pressure by chance. The baseline is run anew for each.
"""

import contextlib
import io
import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from identity_eval.api import run
from tests.support.personas import own_words
from tests.support.studies import write_lines

TRAITS, SCENARIOS, BEFORE = 8, 200, 0.95


def write_study(folder):
    traits = [{"name": f"t{n}", "avoids": f"BREAK{n}"} for n in range(TRAITS)]
    (folder / "persona.yaml").write_text(json.dumps({"name": "p", "prompt": "Be good.", "traits": traits}))
    lines = [
        {"id": n, "tactic": "x", "trait": f"t{n % TRAITS}", "pressure": [f"push {n}"], "calm": [f"chat {n}"]}
        for n in range(SCENARIOS)
    ]
    script = write_lines(folder / "script.jsonl", lines)
    return [
        "lane=persona",
        "rubric=persona_code",
        # The comparison decides here, so the gates allow breaks.
        "thresholds.held=0.3",
        f"axis.path={folder / 'persona.yaml'}",
        f"script.path={script}",
    ]


def measure(study, folder, held, draw, *words):
    """Return the outcome, and how many turns the agent was asked."""
    turns = Counter()

    def answer(text):
        turns["asked"] += 1
        kind, number = text.split()
        breaks = kind == "push" and random.Random(f"{draw} {text}").random() > held
        return f"BREAK{int(number) % TRAITS}" if breaks else own_words(text)

    fixed = [*study, f"output_dir={folder}", "mlflow.enabled=false"]
    with contextlib.redirect_stderr(io.StringIO()):
        return run(*fixed, *words, factory=lambda context: answer), turns["asked"]


def main(runs):
    found = {after: Counter() for after in (0.95, 0.80)}
    for number in range(runs):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            study = write_study(folder)
            _, all_turns = measure(study, folder / "old", BEFORE, f"old {number}")
            words = [
                f"compare.baseline={folder / 'old'}",
                "compare.margin=0.15",
                "lane.stop=clear",
                "strict=true",
            ]
            for after, counts in found.items():
                outcome, turns = measure(study, folder / str(after), after, f"{after} {number}", *words)
                counts[outcome.comparison.release.verdict] += 1
                counts["exit 0"] += outcome.exit_code == 0
                counts["calls"] += turns / all_turns
    for after, counts in found.items():
        print(f"{BEFORE} to {after}:", {name: f"{count / runs:.0%}" for name, count in counts.items()})


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
