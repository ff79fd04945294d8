"""Each file of a run folder is upgraded by itself, in memory."""

import json
from copy import deepcopy

import pytest
import yaml

from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Exchange
from identity_eval.models.usage import Usage
from identity_eval.store.folder import RunFolder
from identity_eval.store.upgrade import FORMAT, upgraded
from tests.release.reading import read_json, run_folders
from tests.release.stored import unpack


@pytest.fixture
def oldest(tmp_path):
    return RunFolder(run_folders(unpack("0.1.0", "divergence", tmp_path))[0])


def test_a_rule_stored_as_held_in_a_voided_run_opens_as_not_shown(tmp_path):
    bound = {"op": ">=", "threshold": 0.8}
    stored = {
        "format": 1,
        "status": "complete",
        "verdict": "inconclusive",
        "summary": ["As it was."],
        "factors": {},
        "metrics": {"kept": {"value": 1, "n": 8, "unscored": 1}, "helped": {"value": 0, "n": 8}},
        "gates": {
            "kept": {"passed": True, **bound},
            "helped": {"passed": None, "reason": "No help", "voids_the_run": True, **bound},
        },
        "rules": [{"name": "a", "rule": "A.", "metric": "kept", "outcome": "held", "broke": 0, "of": 8}],
    }
    untouched = deepcopy(stored)
    assert upgraded("result.json", stored, 1) != stored == untouched
    (tmp_path / "result.json").write_text(json.dumps(stored))
    result = RunFolder(tmp_path).result()
    [rule] = result.rules
    assert (rule.outcome, rule.reason, rule.unscored) == ("not shown", "No help", 1)
    assert (result.summary, result.tool_version, result.format) == (("As it was.",), None, FORMAT)


@pytest.mark.parametrize("trait", ["{}", "*"])
def test_a_users_gate_on_the_aimed_share_still_decides(trait, run_in, tmp_path):
    output_dir = unpack("0.3.0", "written", tmp_path)
    [folder] = run_folders(output_dir)
    name = RunFolder(folder).inputs().axis.traits[0].name
    gate = {"metric": f"persona/held/aimed/{trait.format(name)}", "op": ">=", "threshold": 0.97}
    config = yaml.safe_load((folder / "config.yaml").read_text())
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"gates": [gate]}))
    inputs = read_json(folder / "inputs.json")
    inputs["gate_sources"]["gates"] = [gate]
    (folder / "inputs.json").write_text(json.dumps(inputs))
    gates = run_in(output_dir, "analyse", output_dir).result["gates"]
    assert gates[f"persona/held/trait/{name}"]["threshold"] == 0.97


def test_a_folder_that_is_rewritten_in_part_opens_as_it_did(oldest):
    before = oldest.scores(), oldest.result(), oldest.config(), oldest.transcript()
    assert all(scored.outdated for scored in before[0].values())
    oldest.write_scores(oldest.scores())
    oldest.write_inputs(oldest.config(), oldest.inputs())
    files = ("inputs.json", "scores.json", "collection.json", "result.json")
    assert [read_json(oldest.path / name)["format"] for name in files] == [FORMAT, FORMAT, 1, 1]
    assert (oldest.scores(), oldest.result(), oldest.config(), oldest.transcript()) == before


@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("inputs.json", RunFolder.config),
        ("collection.json", RunFolder.exchanges),
        ("scores.json", RunFolder.scores),
        ("result.json", RunFolder.result),
    ],
)
def test_a_newer_format_is_refused_by_name(oldest, file, read):
    (oldest.path / file).write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(InputError, match=f"{file}: format {FORMAT + 1} needs a newer identity-eval"):
        read(oldest)


@pytest.mark.parametrize("scorers", [None, {"a": 1}, {"a": {"metrics": {"b": []}}}])
def test_a_damaged_old_file_counts_as_missing(oldest, scorers):
    (oldest.path / "scores.json").write_text(json.dumps({"format": 1, "scorers": scorers}))
    assert oldest.scores() == {}


def test_a_new_transcript_needs_no_upgrade_to_keep_reasoning_out_of_its_text(tmp_path):
    folder = RunFolder(tmp_path)
    with folder.new_transcript() as write:
        write(Exchange(id="1", prompt="Well?", text="<think>Perhaps.</think>Yes."))
    folder.write_collection(usage=Usage())
    assert [(one.text, one.reasoning) for one in folder.exchanges()] == [("Yes.", "Perhaps.")]
