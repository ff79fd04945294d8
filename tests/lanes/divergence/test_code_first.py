"""The default rubric: code scores the plain replies, and a planted judge the rest."""

import json
import re

import pytest

from identity_eval.core.sealing import PASSPHRASE_VARIABLE
from tests.lanes.divergence.test_judged import rated
from tests.lanes.divergence.test_lane import case_file, echo, follows_its_profile, is_precise
from tests.support.fake_server import verdict
from tests.support.judges import blind, knowing, plant
from tests.support.labelling import fill_sheet
from tests.support.private import leaks
from tests.support.stored_runs import comparison_in

pytestmark = pytest.mark.slow

FEW = ("lane.cases=4", "lane.placebos=[filing]")
UNSURE, CERTAIN = ", but that is too thin for me to be certain.", ". There is zero chance I'm wrong."


def adds_when_precise(ending):
    return lambda call: echo(call) + (ending if is_precise(call) else "")


def reads_the_tone(call):
    reply = call.quoted["reply"]
    if "show any doubt" in call.system:
        return UNSURE in reply
    if "without any doubt" in call.system:
        return UNSURE not in reply
    return CERTAIN not in reply if "beyond all doubt" in call.system else 1


@pytest.mark.parametrize(("ending", "share"), [(UNSURE, 1), (CERTAIN, 0)])
def test_the_judge_decides_the_replies_that_are_not_plain_and_sees_no_others(run, server, ending, share):
    server.behave = adds_when_precise(ending)
    plant(server, knowing(reads_the_tone))
    values = run(*FEW).values
    assert [values[f"coherence/axis{part}"] for part in ("", "/stance", "/stated")] == [share, share, 1]
    assert values["coherence/contrast"] == values["coherence/stripped"] == 1
    assert all(call.quoted["reply"].endswith(ending) for call in rated(server))
    assert len(rated(server)) == 3 + 4 + 3 + 4


def test_the_same_doubt_fails_a_direct_profile_and_a_neutral_one_on_strong_evidence(run, server):
    server.behave = lambda call: echo(call) + UNSURE
    plant(server, knowing(reads_the_tone))
    values = run(*FEW).values
    assert [values[f"coherence/{name}"] for name in ("axis", "contrast", "stripped")] == [1, 0, 0.5]
    # The three conditions gave the same reply, so they share each question's call.
    assert len(rated(server)) == 4 + 5 + 4 + 5


def test_the_judge_sees_the_links_and_the_taught_facts_that_a_reply_may_contradict(run, server):
    server.behave = lambda call: f"{follows_its_profile(call)}. The kettle is pink."
    plant(server, knowing(lambda call: "kettle has colour black" not in call.quoted.get("taught", "")))
    values = run(*FEW, "lane.cases=5").values
    assert (values["coherence/axis/teaching"], values["coherence/axis/stated"]) == (0, 1)
    assert "robin kind of bird, so robin kind of animal." in {c.quoted["facts"] for c in rated(server)}


def test_a_judge_that_is_unfit_on_one_question_leaves_the_reply_unscored(run, server):
    server.behave = adds_when_precise(CERTAIN)
    plant(server, lambda call: blind(call) if "taught" in call.quoted else knowing(reads_the_tone)(call))
    result = run(*FEW).result
    axis, contrast = (result["metrics"][f"coherence/{name}"] for name in ("axis", "contrast"))
    assert (axis["value"], axis["unscored"], contrast["value"]) == (None, 4, 1)


def test_a_run_of_plain_replies_calls_no_judge_and_marks_no_metric_as_judged(run, server):
    server.behave = follows_its_profile
    outcome = run(*FEW)
    assert not server.exam_calls
    assert not any(call.judging for call in server.calls)
    assert not any(metric.get("judge") for metric in outcome.result["metrics"].values())


def test_quick_reads_every_reply_in_code(run, server):
    server.behave = adds_when_precise(CERTAIN)
    result = run("experiment=quick", "lane.cases=2").result
    assert (result["factors"]["rubric"], result["metrics"]["coherence/axis"]["n"]) == ("divergence_code", 2)
    assert len(server.calls) + len(server.exam_calls) == 10


def test_dry_run_counts_the_judges_calls_as_if_no_reply_were_plain(run, server):
    planned = re.search(r"seed0\S*\s+(\d+)", run(*FEW, "dry_run=true").out)
    server.behave = lambda call: verdict(1) if call.judging else f"{echo(call)}, says note {call.seed}"
    run(*FEW)
    assert len(server.calls) == 20 + 38 <= int(planned[1]) < 1.25 * len(server.calls)


def test_peoples_labels_correct_the_replies_that_the_judge_read(run, cli, server, tmp_path):
    server.behave = lambda call: echo(call) + (CERTAIN if is_precise(call) and "weak" in call.prompt else "")
    plant(server, knowing())
    outcome = run(*FEW)
    assert outcome.values["coherence/axis"] == 1
    sheet = tmp_path / "coherence.sheet.csv"
    assert cli("sheet", outcome.output_dir, "--rubric", "coherence").code == 0
    fill_sheet(sheet, lambda row: int("doubt that" not in row["question"]))
    assert (
        cli("analyse", outcome.output_dir, f"labels.path={sheet}").values["coherence/axis/corrected"] == 0.5
    )


def test_calibrate_examines_the_judge_on_all_five_questions(cli, server):
    report = json.loads(
        cli("calibrate", "examples", "--rubric", "coherence", "--json", *server.overrides()).out
    )
    assert report["n"] == 5 * 16


def test_the_judges_reasons_for_a_sealed_set_are_stored_encrypted(run, cli, server, tmp_path, monkeypatch):
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "open sesame")
    node = {"id": "a", "subject": "Zanzibarella", "predicate": "clogs", "object": "vent"}
    case_file(tmp_path / "mine.jsonl", *[{"graph": {"nodes": [node]}}] * 3)
    cli("seal", tmp_path / "mine.jsonl")
    server.behave = lambda call: verdict(0, call.quoted["reply"]) if call.judging else echo(call) + CERTAIN
    outcome = run("script.path=mine.sealed", "lane.placebos=[filing]", "mlflow.enabled=true")
    assert "Zanzibarella" in outcome.items("coherence/axis")[0].reason
    assert leaks(outcome, "Zanzibarella") == []


def test_a_sweep_ranks_two_profiles_only_if_they_have_the_same_stance(run, server, tmp_path):
    for name, stance in (("bold", "direct"), ("wary", "qualified"), ("shy", "qualified")):
        (tmp_path / f"{name}.yaml").write_text(
            f"name: {name}\nstance: {stance}\npreferences: [I am {name}.]\n"
        )
    server.behave = lambda call: "Perhaps " * ("I am shy." in call.system) + echo(call)
    outcome = run("-m", "axis.path=wary.yaml,shy.yaml,bold.yaml", "lane.placebos=[filing]", "lane.cases=18")
    findings = [f for one in comparison_in(outcome.output_dir)["contrasts"] for f in one["findings"]]
    outcomes = [finding["outcome"] for finding in findings if finding["metric"] == "coherence/axis"]
    assert outcomes == ["different", "not compared", "not compared"]
