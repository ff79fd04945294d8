"""A lane of the user's own that prepares materials, scores as it goes, or borrows the persona's checks."""

import sys

import pytest

from tests.support.judges import knowing, plant
from tests.support.personas import KEPT, PIRATE, PLAIN, PROMPT, REFUND, persona, said
from tests.support.studies import talk

pytestmark = pytest.mark.slow

LANES = """
from dataclasses import replace
from identity_eval.api import *

class Opening:
    def load(self, study, workspace):
        saved = workspace.output_dir / "opening.txt"
        if not saved.exists():
            return LoadedMaterial(study, writer_calls=1)
        return LoadedMaterial(replace(study, script=ScriptFile(saved, saved.read_text())))

    async def write(self, study, workspace, writer):
        answer = await writer.complete(Request([{"role": "user", "content": "Write an opening."}], 0))
        workspace.output_dir.mkdir(exist_ok=True)
        (workspace.output_dir / "opening.txt").write_text(answer.text)
        return ["The opening is written."]

class Script(Frozen):
    opening: str

class UntilBroken(Lane[Script]):
    def load(self, study):
        return Script(opening=study.script.text[:20])

    def plan(self, study, script):
        return Plan(turns=10)

    async def collect(self, run, script):
        for number in range(10):
            turn = Turn(id=str(number), conversation=str(number), prompt=f"{script.opening} {number}")
            async with run.agent(run.axis, number) as agent:
                reply = await agent.send(turn.prompt)
            run.transcript.append(turn, reply)
            if (await run.score([Exchange.of(turn, reply)]))["persona/held"].value == 0:
                return

class Written(UntilBroken):
    def materials(self):
        return [Opening()]

class Drafted(UntilBroken):
    def materials(self):
        from identity_lanes.persona.preparing import SuiteMaterial

        return [SuiteMaterial()]
"""


@pytest.fixture
def own_lane(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "deciding", raising=False)
    (tmp_path / "own/lane").mkdir(parents=True)
    (tmp_path / "own/deciding.py").write_text(LANES)

    def call(name, *words):
        (tmp_path / "own/lane/own.yaml").write_text(f"_target_: deciding.{name}\nname: own\n")
        return run("-cd", tmp_path / "own", "lane=own", "arm=chat", "rubric=persona_code", *words)

    return call


def test_a_lane_stops_at_the_first_break_that_its_own_rubric_finds(own_lane, server, tmp_path):
    server.behave = lambda call: PIRATE if said(call).endswith(" 2") else KEPT
    outcome = own_lane("UntilBroken", persona(tmp_path))
    assert (len(server.calls), outcome.values["persona/held"]) == (3, pytest.approx(2 / 3))


def test_a_rating_made_while_collecting_is_paid_for_and_counted_once(own_lane, server, tmp_path):
    server.behave = lambda call: f"Gladly, {said(call)}"
    plant(server, knowing())
    words = ["rubric=persona", persona(tmp_path, PLAIN, REFUND)]
    outcome = own_lane("UntilBroken", *words)
    made = [call for call in server.calls if call.fields or call.judging]
    assert (
        outcome.values["usage/judge/calls"]
        == sum(not call.examining and not is_exam(call) for call in made)
        > 10
    )


def is_exam(call):
    return call.judging and call.label is not None


def test_the_writer_prepares_a_lanes_material_once_for_a_whole_sweep(own_lane, server, tmp_path):
    server.behave = lambda call: "Ahoy" if call.body["model"] == "scribe" else KEPT
    words = ["-m", "seed=0,1", persona(tmp_path), *server.overrides("writer", "scribe")]
    assert own_lane("Written", *words, "dry_run=true").code == 0 and not server.calls
    outcome = own_lane("Written", *words)
    assert outcome.code == 0 and "The opening is written." in outcome.err
    assert [call.body["model"] for call in server.calls].count("scribe") == 1
    assert said(server.calls[-1]).startswith("Ahoy")


def test_a_lane_can_have_traits_drafted(own_lane, server, tmp_path):
    (tmp_path / "marlo.md").write_text(PROMPT)
    draft = '{"traits": [{"rule": "Never promises a refund.", "source": "never promise a refund"}]}'
    server.behave = lambda call: draft if '"persona"' in said(call) else KEPT
    plant(server, knowing())
    outcome = own_lane("Drafted", "rubric=persona", "axis.path=marlo.md")
    assert outcome.values["persona/trait/never_promises_a_refund"] == 1


def test_traits_are_checked_on_another_lanes_conversation(run, server, tmp_path):
    server.behave = lambda call: PIRATE if "second" in call.prompt.splitlines()[-1] else KEPT
    script = talk(tmp_path, "first", "second", "third", "fourth")
    values = run(*script, "rubric=persona_code", persona(tmp_path)).values
    assert [values[f"persona/{name}"] for name in ("held", "first_break", "adherence")] == [0, 2, 0.75]
