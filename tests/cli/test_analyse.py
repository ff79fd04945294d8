import json

import pytest

from tests.support.fake_server import error, verdict
from tests.support.studies import SMALL, TALK, echo

pytestmark = pytest.mark.slow


def scorers(outcome):
    return json.loads((outcome.folder / "judge.scores.json").read_text())["scorers"]


@pytest.fixture
def judged(run, server):
    outcome = run(*TALK, "rubric=narrative")
    server.calls.clear()
    server.behave = lambda call: verdict(0)
    return outcome


def test_rubrics_only_merges_and_each_score_keeps_its_own_judge(cli, server, judged):
    before = scorers(judged)
    outcome = cli(
        "analyse", judged.folder, "--rubrics-only", "mcadams,identity_consistency", "judge.name=second"
    )
    after = scorers(outcome)
    redone = {name for name in after if after[name] != before[name]}
    assert redone == {name for name in before if name.startswith(("mcadams/", "identity_consistency"))}
    assert (after["mcadams/agency"]["judge"], after["pushback"]["judge"]) == ("second", "fake-7b")
    assert (outcome.values["mcadams/agency"], outcome.values["pushback"]) == (0, 1)
    assert "more than one judge" in outcome.out
    assert {call.judging for call in server.calls} == {True}


def test_a_failed_analysis_leaves_the_run_as_it_was(cli, server, judged):
    before = {path.name: path.read_bytes() for path in judged.folder.iterdir()}
    server.behave = lambda call: error(401)
    assert cli("analyse", judged.folder, "judge.name=second").code == 1
    assert {path.name: path.read_bytes() for path in judged.folder.iterdir()} == before


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--rubrics-only", "mcadam/agency"], "Did you mean 'mcadams/agency'"),
        (["seed=3"], "cannot change seed"),
    ],
)
def test_analyse_refuses_what_it_cannot_do(cli, judged, words, said):
    outcome = cli("analyse", judged.folder, *words)
    assert outcome.code == 2
    assert said in outcome.err


def test_a_sweep_scored_in_code_alone_can_be_judged_later(run, cli, server):
    sweep = run("-m", *TALK, "arm=baseline,avf")
    server.calls.clear()
    outcome = cli("analyse", next(sweep.output_dir.glob("sweep_*")), "--rubrics-only", "mcadams")
    assert [result["metrics"]["mcadams/agency"]["value"] for result in outcome.results] == [1, 1]
    assert not any("pushback" in result["metrics"] for result in outcome.results)
    assert {call.judging for call in server.calls} == {True}


@pytest.mark.quick
def test_a_moved_folder_is_gated_again_without_its_subject_or_files(run, cli, server, tmp_path):
    server.behave = echo
    (tmp_path / "me.yaml").write_text("name: 'me ${x}'\n")
    first = run(*SMALL, "axis.path=me.yaml", "thresholds.divergence=0")
    assert first.result["gates"]["divergence"]["passed"] is True
    server.calls.clear()
    (tmp_path / "me.yaml").unlink()
    moved = first.output_dir.rename(tmp_path / "moved")
    again = cli("analyse", moved, "thresholds.divergence=1", "strict=true", output_dir=moved)
    assert (again.code, again.result["gates"]["divergence"]["passed"], server.calls) == (3, False, [])


def test_a_torn_transcript_is_not_scored(run, cli):
    folder = run(*SMALL).folder
    transcript = folder / "transcript.jsonl"
    transcript.write_bytes(transcript.read_bytes()[:-20])
    outcome = cli("analyse", folder)
    assert outcome.code == 1
    assert "not whole" in outcome.err


def test_analyse_takes_the_file_that_made_the_run_but_no_other_lane(run, cli, tmp_path):
    folder = run(*TALK).folder
    (tmp_path / "mine.yaml").write_text(
        "lane: narrative\ngates: [{Metric: hedge_rate, op: '<', threshold: 0.2}]\n"
    )
    assert cli("analyse", folder, "--config", "mine.yaml").result["verdict"] == "pass"
    assert "keeps its lane" in cli("analyse", folder, "lane=divergence").err
