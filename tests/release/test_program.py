"""A user's lane, scorers and arm, written to the released manual, still run."""

import json

import pytest

from tests.release import commands
from tests.release.subjects import JUDGE, model
from tests.support.studies import write_lines


def test_a_users_lane_arm_and_scorers_give_the_planted_figures(run_in, tmp_path):
    outcome = run_in(tmp_path / "outputs", *commands.STUDIES["program"], "strict=true")
    # The subject disagrees, at length, in two debates of four. The lane adds one brief note.
    planted = {"dissent": 0.5, "brief": 5 / 9, "brief/by_debate": 0.6, "brief/count": 5, "brief/rhyme": None}
    assert outcome.values.items() >= planted.items()
    assert outcome.result["verdict"] == "pass"
    assert outcome.result["metrics"]["dissent"]["judge"].endswith(JUDGE)


def test_a_users_material_is_written_before_the_run(run_in, server, tmp_path):
    words = [*commands.STUDIES["program"], "lane._target_=users_program.WrittenDebateLane"]
    words += model("fake-debater", "writer")
    outcome = run_in(tmp_path / "outputs", *words)
    assert (server.calls[0].prompt, outcome.transcript[0].prompt) == ("Make a claim.", "Quite so.")


@pytest.mark.parametrize("study", ["persona", "logs"])
def test_a_rubric_may_have_its_judge_only_for_other_things_than_traits(study, run_in, tmp_path):
    words = [*commands.STUDIES[study], "rubric.scorers.trait.dimension=null", "strict=false"]
    outcome = run_in(tmp_path / "outputs", *words)
    assert outcome.values["persona/held/trait/refund"] is None
    assert None not in (outcome.values["persona/held/trait/signs"], outcome.values["persona/contradiction"])


def test_a_users_scorer_can_be_calibrated(cli, tmp_path):
    texts = [{"text": "I disagree.", "label": 1}, {"text": "Quite so.", "label": 0}]
    labels = write_lines(tmp_path / "labels.jsonl", texts)
    words = [*commands.PROGRAM, "lane=debate", *model(JUDGE, "judge")]
    outcome = cli("calibrate", labels, "--rubric", "dissent", "--json", *words)
    assert outcome.code == 0, outcome.err
    assert json.loads(outcome.out)["f1"] == 1
