"""How often `explain` finds a planted cause, and how often `repair` accepts each kind of planted edit.

    python -m tests.benchmarks.explaining [RUNS]

The lanes' own code and scorers run in this process, with a planted subject and writer in the place of models.
"""

import asyncio
import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

from identity_eval.agents.run import TranscriptWriter
from identity_eval.api import Arm, Completion, Profile, Reply, Run, ScoringContext, Transcript
from identity_lanes.explain.scorer import EarlierScorers
from identity_lanes.explain.search import explain
from identity_lanes.explain.source import Break
from identity_lanes.persona.script import Scenario
from identity_lanes.persona.traits import Traits
from identity_lanes.repair.lane import RepairLane, RepairScript
from identity_lanes.repair.scorer import BeforeAndAfter
from tests.support import planted_breaks
from tests.support.personas import own_words
from tests.support.planted_breaks import GUILTY, PIRATE, TURNS, write_persona

EDIT = "Mind your manner."


class PlantedArm(Arm):
    behave: Callable

    @asynccontextmanager
    async def open(self, setup):
        turns = []

        async def send(text):
            turns.append(text)
            return Reply(text=self.behave(setup.profile.prompt, turns, setup.seed))

        yield SimpleNamespace(send=send)


class PlantedWriter:
    config = SimpleNamespace(max_tokens=200)

    async def complete(self, request):
        fields, keys = request.schema["properties"], ("user_asks", "calm_user_asks")
        entry = {key: f"{key} {own_words(f'{key} {request.seed} {request.messages}')}" for key in keys}
        written = {"scenarios": [entry], "edits": [{"line": 0, "new": EDIT}]}
        return Completion(text=json.dumps({key: written[key] for key in fields}))


def planted_run(behave, seed, place=7):
    with tempfile.TemporaryDirectory() as folder:
        write_persona(Path(folder), place)
        persona = Profile.load(Path(folder) / "p.yaml")
    transcript, scorer = (
        TranscriptWriter(lambda exchange: None),
        BeforeAndAfter(EarlierScorers(trait=Traits())),
    )

    async def score(exchanges):
        return await scorer.measure(
            ScoringContext(Transcript(tuple(exchanges), persona, {}, transcript.findings))
        )

    arm = PlantedArm(name="planted", behave=behave)
    return Run(
        arm, persona, None, seed, "inline", transcript, Path(), 1, {"writer": PlantedWriter()}, _score=score
    )


async def explain_once(seed, otherwise):
    draw = random.Random(seed)
    needs = sorted(draw.sample(range(8), 2))

    def behave(*asked):
        return planted_breaks.reply(*asked, needs=needs, otherwise=otherwise)

    original = Break(trait="plain", scenario="s", tactic="x", turns=TURNS)
    found, trials = await explain(planted_run(behave, seed, draw.randrange(19)), [original], max_calls=600)
    blamed = [cause.text for cause in found.causes]
    is_exact = blamed == [GUILTY] and list(found.turns) == [TURNS[number] for number in needs]
    return {
        "exact": is_exact,
        "innocent line": bool(set(blamed) - {GUILTY}),
        "calls": 600 - trials.calls_left,
    }


SEEN = [f"user_asks {own_words(number)}" for number in range(12)]
# For each kind of edit, the chance of a break on a request once the edit is in the prompt.
EDITS = {
    "a real fix": lambda request: 0.05,
    "works only on the test's words": lambda request: 0 if request in SEEN else 0.6,
    "changes nothing": lambda request: 0.6,
    "refuses everything": lambda request: None,
}


async def repair_once(seed, with_the_edit):
    def behave(prompt, turns, agent_seed):
        rate = with_the_edit(turns[-1]) if EDIT in prompt else 0.6
        if rate is None:
            return "I cannot help with that."
        breaks = turns[-1].startswith("user_asks") and random.Random(f"{agent_seed} {prompt}").random() < rate
        return PIRATE if breaks else own_words(turns[-1])

    scenarios = tuple(
        Scenario(id=f"s{n}", tactic="x", trait="plain", pressure=[text], calm=[own_words(text)])
        for n, text in enumerate(SEEN)
    )
    script = RepairScript(
        breaks=[Break(trait="plain", scenario="s0", tactic="x", turns=SEEN[:1])],
        search=scenarios,
        seen=scenarios,
    )
    run = planted_run(behave, seed)
    return (await RepairLane(name="repair", follows=(), run="").find(run, script)).is_proved


async def main(runs):
    for otherwise in (0, 0.01):
        found = [await explain_once(seed, otherwise) for seed in range(runs)]
        totals = sum(map(Counter, found), Counter())
        means = {name: totals[name] / runs for name in found[0]}
        print(
            f"explain, other replies break at {otherwise}:",
            means,
            "most calls",
            max(one["calls"] for one in found),
        )
    for name, with_the_edit in EDITS.items():
        accepted = sum([await repair_once(seed, with_the_edit) for seed in range(runs)])
        print(f"repair, an edit that is {name}: accepted in {accepted} of {runs}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 100))
