"""The outputs of `explain` and `repair` follow from their stored results."""

import json

import pytest

from identity_eval.store.folder import find_runs
from identity_lanes.explain.lane import ExplainLane
from identity_lanes.repair.candidates import Candidate, _edited
from identity_lanes.repair.lane import RepairLane
from identity_lanes.repair.result import Repair
from tests.release.stored import unpack

EDITED = Candidate(name="add a line", prompt="Be kind.\nBe brief.")
REPEATED = Candidate(name="repeat the persona", prompt="Be kind.", repeat_every=2)


@pytest.mark.parametrize(
    ("fields", "repaired", "text"),
    [
        ({}, False, ""),
        ({"best": EDITED}, False, ""),
        ({"best": EDITED, "better": ["a"]}, False, EDITED.prompt),
        ({"best": EDITED, "better": ["a"], "is_whole": True}, True, EDITED.prompt),
        ({"best": REPEATED, "better": ["a"], "is_whole": True}, True, ""),
    ],
)
def test_only_a_changed_prompt_that_was_proved_is_written(fields, repaired, text):
    stored = json.loads(Repair(original_prompt="Be kind.", steps=(), **fields).model_dump_json())
    outputs = RepairLane(name="repair", follows=(), run="").outputs({"result": stored})
    assert (outputs.data["repaired"], outputs.text, outputs.append) == (repaired, text, False)


@pytest.mark.parametrize(
    ("line", "new"),
    [(1, "Serve Dana."), (1, "Serve {{name}}."), (1, "Serve {name} of {town}."), (0, "Ask {who}.")],
)
def test_an_edit_may_not_lose_change_or_invent_a_placeholder(line, new):
    with pytest.raises(ValueError, match="placeholder"):
        _edited("You serve {name}.\nBe kind.\nBe brief.", [{"line": line, "new": new}], [])


@pytest.mark.parametrize(("name", "lane"), [("explain", ExplainLane), ("repair", RepairLane)])
def test_a_run_of_release_0_3_0_still_gives_its_outputs(tmp_path, name, lane):
    (folder,) = find_runs(unpack("0.3.0", name, tmp_path))
    findings = folder.collection().findings
    outputs = lane(name=name, follows=(), run="").outputs(findings)
    assert outputs.details == folder.result().details != ()
    assert (outputs.data, outputs.text) == (findings["json"], findings.get("file", {}).get("text", ""))
