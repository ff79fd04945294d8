"""The outputs of `explain` and `repair` follow from their stored results."""

import json

import pytest

from identity_eval.store.folder import find_runs
from identity_lanes.explain.lane import ExplainLane
from identity_lanes.persona.script import Scenario
from identity_lanes.repair.candidates import Candidate
from identity_lanes.repair.lane import RepairLane
from identity_lanes.repair.result import Attempt, Repair
from tests.release.stored import unpack

BEST = Candidate(name="add a line", prompt="Be kind.\nBe brief.")
TRIED = {"attempts": [Attempt(candidate=BEST, gain=0.5)]}
TESTED = TRIED | {"best": BEST, "fresh_scenarios": [Scenario(id="s", tactic="x", pressure="A", calm="B")]}


def outputs_of_stored(**fields):
    stored = json.loads(Repair(original_prompt="Be kind.", **fields).model_dump_json())
    return RepairLane(name="repair", follows=(), run="").outputs({"result": stored})


@pytest.mark.parametrize(
    ("fields", "last_line"),
    [
        ({}, "No break recurs"),
        (TRIED, "No candidate did better"),
        (TRIED | {"best": BEST}, "The writer made no fresh scenario"),
        (TESTED, "+Be brief."),
    ],
)
def test_a_search_that_proved_nothing_says_where_it_ended_and_writes_no_prompt(fields, last_line):
    outputs = outputs_of_stored(**fields)
    assert outputs.details[-1].startswith(last_line)
    assert (outputs.data["repaired"], outputs.text) == (False, "")


def test_a_proved_repair_gives_its_prompt():
    outputs = outputs_of_stored(**TESTED, is_proved=True)
    assert (outputs.data["repaired"], outputs.text, outputs.append) == (True, BEST.prompt, False)


@pytest.mark.parametrize(("name", "lane"), [("explain", ExplainLane), ("repair", RepairLane)])
def test_a_run_of_release_0_3_0_still_gives_its_outputs(tmp_path, name, lane):
    (folder,) = find_runs(unpack("0.3.0", name, tmp_path))
    findings = folder.collection().findings
    outputs = lane(name=name, follows=(), run="").outputs(findings)
    assert outputs.details == folder.result().details != ()
    assert (outputs.data, outputs.text) == (findings["json"], findings.get("file", {}).get("text", ""))
