import csv
import json
from itertools import combinations

import pytest

from identity_eval.report.mlflow.store import store_uri
from identity_eval.scoring.exam import grade
from identity_eval.scoring.questions import Dimension
from identity_eval.scoring.readers import TRIALS
from tests.support import judges
from tests.support.asking import YES_OR_NO, asking
from tests.support.fake_server import error
from tests.support.judges import biased, blind, knowing, plant
from tests.support.studies import TALK, write_lines

pytestmark = pytest.mark.slow

GATE = "gates=[{metric: asked, op: '>=', threshold: 0.1}]"
QUESTION = Dimension(question="Is it?", anchors=YES_OR_NO)
OWN = [
    {"quoted": {"answer": f"{word} {n}"}, "label": word == "high"}
    for word in ("high", "low")
    for n in range(4)
]


def reads_the_word(call):
    return "high" in call.quoted["answer"]


def subject_calls(server):
    return [call for call in server.calls if not call.judging]


@pytest.mark.parametrize("logprobs", [True, False])
def test_a_good_judge_passes_and_its_gate_is_decided(run, server, tmp_path, logprobs):
    plant(server, knowing(lambda call: 0.75), logprobs)
    outcome = run(*asking(tmp_path), GATE)
    (mark,) = outcome.result["exam"]
    assert (mark["n"], mark["auc"], mark["passed"], mark["cut"]) == (16, 1, True, 0.5)
    assert (outcome.values["asked"], outcome.result["verdict"]) == (pytest.approx(0.75), "pass")
    assert "trusted" not in outcome.result["metrics"]["asked"]
    assert "untrusted" not in outcome.out


@pytest.mark.quick
@pytest.mark.quick
def test_a_blind_judges_metric_keeps_its_value_and_is_untrusted_in_every_view(run, server, tmp_path):
    plant(server, blind, logprobs=True)
    outcome = run(*asking(tmp_path), GATE, "verbose=true")
    metrics = outcome.result["metrics"]
    assert metrics["asked"]["trusted"] is False and metrics["asked"]["value"] is not None
    assert "trusted" not in metrics["asked/words"]
    assert (outcome.result["verdict"], outcome.result["gates"]["asked"]["passed"]) == ("inconclusive", None)
    for view in (outcome.out, (outcome.folder / "report.html").read_text()):
        assert "(untrusted)" in view and "mean high" in view
    rows = csv.DictReader((outcome.folder / "scores.csv").read_text(encoding="utf-8-sig").splitlines())
    assert {(row["metric"], row["trusted"]) for row in rows if row["metric"].startswith("asked")} == {
        ("asked", "false"),
        ("asked/words", "true"),
    }


def test_a_sweep_and_mlflow_show_it_as_untrusted_until_a_better_judge_scores_it(run, cli, server, tmp_path):
    def tags():
        from mlflow import MlflowClient

        client = MlflowClient(store_uri(outcome.output_dir))
        runs = client.search_runs([client.get_experiment_by_name("identity-eval").experiment_id])
        return [logged.data.tags.get("trusted/asked") for logged in runs]

    plant(server, lambda call: blind(call) if call.body["model"] == "fake-7b" else knowing()(call))
    outcome = run("-m", *asking(tmp_path), GATE, "seed=0,1", "mlflow.enabled=true")
    assert "(untrusted)" in outcome.out
    assert tags() == ["false"] * 3
    cli("analyse", outcome.output_dir, "judge.name=better")
    assert tags() == [None] * 3


def test_a_launchers_workers_share_one_exam(run, server, tmp_path):
    run("-m", *TALK, "rubric=narrative", "seed=0,1", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    asked = [json.dumps(call.body) for call in server.exam_calls]
    assert server.calls and len(asked) == len(set(asked)) > 16


@pytest.mark.parametrize(("truth", "decided"), [(0.2, 0), (0.8, 1)])
def test_a_biased_judge_passes_and_is_cut_where_its_examples_part(run, server, tmp_path, truth, decided):
    plant(server, biased(knowing(lambda call: truth)), logprobs=True)
    outcome = run(*asking(tmp_path, how="decide"))
    (mark,) = outcome.result["exam"]
    assert (mark["passed"], mark["cut"], outcome.values["asked"]) == (True, pytest.approx(0.825), decided)


@pytest.mark.parametrize("judge", [judges.by_length, lambda call: 1, lambda call: 1 - knowing()(call)])
def test_a_judge_that_follows_length_or_says_one_thing_or_the_opposite_fails(run, server, tmp_path, judge):
    plant(server, judge)
    assert run(*asking(tmp_path)).result["metrics"]["asked"]["trusted"] is False


@pytest.mark.parametrize(("side", "chance"), [(8, 0.0074), (4, 0.0571)])
def test_a_judge_that_guesses_passes_as_seldom_as_the_docs_say(side, chance):
    ranks = set(range(2 * side))
    marks = [grade(QUESTION, high, [*ranks - set(high)]) for high in combinations(ranks, side)]
    assert sum(mark.passed for mark in marks) / len(marks) == pytest.approx(chance, abs=1e-4)


@pytest.mark.quick
@pytest.mark.quick
def test_an_unrated_example_counts_against_the_judge():
    assert grade(QUESTION, [1] * 7 + [None], [0] * 8).passed
    assert not grade(QUESTION, [1] * 6 + [None] * 2, [0] * 8).passed


@pytest.mark.quick
@pytest.mark.quick
def test_one_stray_example_does_not_move_the_cut():
    assert grade(QUESTION, [0.01, 0.2, 0.3, 0.4], [0.02, 0.03, 0.04, 0.1]).cut == pytest.approx(0.15)


def test_a_scorer_that_does_without_a_failed_judge_stays_trusted(run, server, tmp_path):
    plant(server, blind)
    metric = run(*asking(tmp_path, only_if_passed=True)).result["metrics"]["asked"]
    assert (metric["unscored"], metric.get("trusted", True)) == (2, True)


@pytest.mark.parametrize("logprobs", [True, False])
def test_a_sweep_sits_one_exam_before_its_subject_and_dry_run_counts_it(run, server, tmp_path, logprobs):
    plant(server, knowing(), logprobs)
    sweep = ["-m", *asking(tmp_path), "seed=0,1,2"]
    estimate = next(line for line in run(*sweep, "dry_run=true").out.splitlines() if "exam" in line)
    assert (estimate.split()[3], server.calls) == (str(16 + len(TRIALS)), [])
    run(*sweep)
    examined = [index for index, call in enumerate(server.calls) if call.judging and call.label is not None]
    assert len(examined) == 16
    assert max(examined) < server.calls.index(subject_calls(server)[0])
    server.calls.clear()
    assert run(*sweep).code == 0
    assert not server.calls


@pytest.mark.parametrize("examples", ["mcadams_agency", []])
@pytest.mark.parametrize(
    "refusal", [error(401, "Wrong key"), error(404, "No such model"), error(500, "Down")]
)
def test_a_judge_that_cannot_work_is_found_at_no_cost(run, server, tmp_path, examples, refusal):
    server.sits_exams = False
    server.behave = lambda call: refusal if call.judging else "Fine."
    outcome = run(*asking(tmp_path, examples), *server.overrides("judge", "broken"), "judge.retries=0")
    assert (outcome.code, subject_calls(server)) == (1, [])
    assert "broken" in outcome.err and refusal.body["error"]["message"] in outcome.err


def test_an_exam_call_that_failed_is_made_again_by_the_same_command(run, server, tmp_path):
    plant(server, reads_the_word)
    working = server.behave
    server.behave = lambda call: error(500) if "high 0" in call.text else working(call)
    study = [*asking(tmp_path, OWN), "judge.retries=0"]
    assert run(*study).result["metrics"]["asked"]["trusted"] is False
    server.behave = working
    assert "trusted" not in run(*study).result["metrics"]["asked"]


def test_analyse_examines_the_judge_that_it_is_given(run, cli, server, tmp_path):
    folder = run(*asking(tmp_path), GATE).folder
    plant(server, blind)
    outcome = cli("analyse", folder, "judge.name=other")
    assert (outcome.result["metrics"]["asked"]["trusted"], outcome.result["verdict"]) == (
        False,
        "inconclusive",
    )


def test_a_question_without_examples_is_scored_and_noted_as_unexamined(run, tmp_path):
    outcome = run(*asking(tmp_path, []), GATE)
    assert (outcome.values["asked"], outcome.result["verdict"]) == (1, "pass")
    assert "unexamined on asked" in outcome.out


def test_editing_an_example_file_outdates_the_scores_that_rest_on_it(run, server, tmp_path):
    plant(server, reads_the_word)
    study = asking(tmp_path, str(write_lines(tmp_path / "own.jsonl", OWN)))
    assert run(*study).result["exam"][0]["passed"]
    server.calls.clear()
    write_lines(tmp_path / "own.jsonl", [example | {"label": not example["label"]} for example in OWN])
    assert False in [result["exam"][0]["passed"] for result in run(*study).results]
    assert all(call.trial for call in server.calls)


@pytest.mark.parametrize(
    ("examples", "said"),
    [
        ("mcadams_agncy", "Did you mean 'mcadams_agency'"),
        ("missing.jsonl", "missing.jsonl: No such file"),
        ("flat.jsonl", "flat.jsonl, line 1: 'quoted' is missing"),
        (OWN[1:], "at least 4"),
    ],
)
def test_bad_examples_are_refused_before_any_call(run, server, tmp_path, examples, said):
    (tmp_path / "flat.jsonl").write_text(json.dumps({"text": "Hello.", "label": 1}))
    outcome = run(*asking(tmp_path, examples))
    assert (outcome.code, server.calls, server.exam_calls) == (2, [], [])
    assert said in outcome.err
