"""What MLflow says about a run, and how it tells runs and sweeps apart."""

import math
import shlex

import pytest

from identity_eval.core.metric import Metric
from identity_eval.report.mlflow.store import opened
from identity_eval.report.mlflow.view import DESCRIPTION_TAG, cell_description, description_tags
from identity_eval.report.model import CellReport
from identity_eval.store.result import Result
from tests.support.fake_server import error, verdict
from tests.support.personas import KEPT, PIRATE, in_character, persona, said, scenarios
from tests.support.stored_runs import store, store_seeds
from tests.support.studies import TALK
from tests.support.tracked import logged_rows, logged_runs

pytestmark = pytest.mark.slow

LOGGED = ("mlflow.enabled=true", "mlflow.traces=none")
PARENT = "mlflow.parentRunId"


def by_folder(output_dir):
    return {run.data.tags["folder"]: run for run in logged_runs(output_dir)[1] if "folder" in run.data.tags}


def row_of(output_dir, **params):
    [row] = [run for run in logged_rows(output_dir).values() if run.data.params.items() >= params.items()]
    return row


def sweep_run(output_dir):
    [folder] = output_dir.glob("sweep_*")
    return by_folder(output_dir)[folder.name]


def test_runs_with_other_settings_have_other_names_and_params_but_no_key(run, tracked_folder, monkeypatch):
    key = "sk-9f8e7d6c5b4a39281706"
    monkeypatch.setenv("SHOP_API_KEY", key)
    for setting in ("model.temperature=0.2", "+model.extra_body.auth=${oc.env:SHOP_API_KEY}", "seed=0"):
        assert "Logged to MLflow" in run(*TALK, *LOGGED, setting).out
    runs = logged_runs(tracked_folder)[1]
    assert (
        len({one.info.run_name for one in runs})
        == len({str(sorted(one.data.params.items())) for one in runs})
        == 3
    )
    [cool] = [one for one in runs if one.info.run_name.startswith("temperature=0.2 ")]
    assert cool.data.params["model.temperature"] == "0.2"
    assert "model.temperature" in cool.data.tags["overridden"]
    stored = [tracked_folder / "mlflow.db", *tracked_folder.glob("mlflow-artifacts/**/*.*")]
    assert [path.name for path in stored if key.encode() in path.read_bytes()] == []


@pytest.mark.quick
@pytest.mark.parametrize("has_record", [True, False])
def test_a_note_anywhere_in_a_description_outlives_each_update(has_record):
    tags = description_tags("Verdict: fail\n\nOne rule broke.", {})
    noted = "On top.\n" + tags[DESCRIPTION_TAG].replace("broke.", "broke.\nIn between.") + "\nBelow."
    tags = (tags if has_record else {}) | {DESCRIPTION_TAG: noted}
    for verdict_now in ("inconclusive", "pass"):
        tags = description_tags(f"Verdict: {verdict_now}", tags)
    text = tags[DESCRIPTION_TAG]
    assert text.startswith("Verdict: pass") and "inconclusive" not in text
    assert [text.count(note) for note in ("On top.", "In between.", "Below.")] == [1, 1, 1]
    assert ("fail" in text) == ("out of date" in text) == (not has_record)


def test_a_setting_that_is_swept_over_null_is_in_each_name(run, tmp_path, tracked_folder):
    run("-m", *scenarios(tmp_path, "a"), persona(tmp_path), "arm.repeat_every=null,1", *LOGGED)
    one, none, sweep = sorted(found.info.run_name for found in by_folder(tracked_folder).values())
    assert one.startswith("arm.repeat_every=1 ") and none.startswith("arm.repeat_every=None ")
    assert sweep.startswith("persona by arm.repeat_every ")


def test_compare_leaves_runs_in_their_sweeps_under_their_names(run, cli, tracked_folder):
    run("-m", *TALK, *LOGGED, "seed=0,1")
    run(*TALK, *LOGGED, "arm=avf")

    def places():
        return {
            name: (one.info.run_name, one.data.tags.get(PARENT))
            for name, one in by_folder(tracked_folder).items()
        }

    before = places()
    assert "Logged to MLflow" in cli("compare", tracked_folder).out
    assert places().items() > before.items()


def test_a_sweep_has_its_curves_and_follows_a_cell_that_is_gated_again(
    run, cli, server, tmp_path, tracked_folder
):
    server.behave = in_character(
        lambda call: PIRATE if said(call) == "push a 0" and call.body["model"] == "weak" else KEPT
    )
    words = (*scenarios(tmp_path, *"abcd"), persona(tmp_path), "model.name=weak,strong")
    outcome = run("-m", *words, *LOGGED)
    client, before = logged_runs(tracked_folder)[0], sweep_run(tracked_folder)
    assert row_of(tracked_folder, model="weak").data.metrics["0 main/persona:held"] == 0.75
    for model, kept in (("weak", [1, 1, 0.75, 0.75, 0.75, 0.75]), ("strong", [1] * 6)):
        curve = client.get_metric_history(
            row_of(tracked_folder, model=model).info.run_id, "persona/held/by_turn"
        )
        assert [point.value for point in sorted(curve, key=lambda point: point.step)] == kept
    assert before.data.tags["verdict"] == "fail"

    noted = f"Do not ship.\n{before.data.tags[DESCRIPTION_TAG]}\n\nAsk Dana."
    client.set_tag(before.info.run_id, DESCRIPTION_TAG, noted)
    [weak] = [folder for folder in outcome.folders if "weak" in folder.name]
    cli("analyse", weak, "thresholds.held=0.1")
    after = sweep_run(tracked_folder).data
    row = row_of(tracked_folder, model="weak").data
    assert (after.tags["verdict"], row.tags["verdict"], row.metrics["persona/held"]) == (
        "pass",
        "out of date",
        0.75,
    )
    assert "fail" not in after.tags[DESCRIPTION_TAG]
    assert after.tags[DESCRIPTION_TAG].endswith("Do not ship.\n\nAsk Dana.")
    [report] = tracked_folder.glob(f"mlflow-artifacts/{before.info.run_id}/*/report.html")
    assert "out of date" in report.read_text()


def test_a_crash_hides_no_failed_cell_and_a_baselines_verdict_does_not_outlive_the_gates(
    run, cli, server, tmp_path, tracked_folder
):
    pirate = in_character(lambda call: PIRATE)
    server.behave = lambda call: error(401) if call.body["model"] == "down" else pirate(call)
    words = (*scenarios(tmp_path, *"abcd"), persona(tmp_path))
    old = run(*words, out="old").folder
    run("-m", *words, "model.name=fake-7b,down", f"compare.baseline={old}", *LOGGED)
    assert sweep_run(tracked_folder).data.tags["verdict"] == "fail"
    cli("analyse", tracked_folder / old.name, "thresholds.held=0.9", *LOGGED)
    assert sweep_run(tracked_folder).data.tags["against_baseline"] == "out of date"


def test_a_sweep_withdraws_its_numbers_when_a_cell_is_scored_again(cli, tracked_folder):
    cells = [store(tracked_folder, {"score": 0.25}, arm=arm) for arm in ("avf", "baseline")]
    cli("compare", *cells, *LOGGED)
    first = sweep_run(tracked_folder).data.tags["folder"]
    run_id = row_of(tracked_folder, arm="avf").info.run_id

    def row():
        return logged_runs(tracked_folder)[0].get_run(run_id).data

    for file in (cells[0] / "result.json", cells[0] / "scores.json"):
        file.write_text(file.read_text().replace("0.25", "0.5"))
    cli("compare", cells[0], store(tracked_folder, {"score": 1}, arm="chat"), *LOGGED)
    assert math.isnan(row().metrics["score"])
    cli("compare", tracked_folder / first, *LOGGED)
    assert row().metrics["score"] == 0.5


def test_a_run_that_is_scored_again_keeps_no_earlier_curve_or_exam(run, cli, server, tracked_folder):
    folder = run(*TALK, "rubric=narrative", *LOGGED).folder
    server.sits_exams, server.behave = False, lambda call: verdict(0)
    cli("analyse", folder, "judge.name=blind", *LOGGED)
    client, [logged] = logged_runs(tracked_folder)
    for name, value in (("mcadams/agency/by_turn", 0), ("exam/mcadams_agency", 0.5)):
        assert {point.value for point in client.get_metric_history(logged.info.run_id, name)} == {value}


def test_an_untrusted_metric_is_marked_in_the_charts(cli, tracked_folder):
    cell = store(tracked_folder, {"score": Metric(value=0.5, n=9, trusted=False)}, described=True, arm="avf")
    store(tracked_folder, {"score": 0.25})
    cli("compare", tracked_folder, *LOGGED)
    own = by_folder(tracked_folder)[cell.name].data.metrics
    assert (own["score"], own["score is UNTRUSTED"], own["0 main/UNTRUSTED score"]) == (0.5, 1, 0.5)
    untrusted, trusted = (row_of(tracked_folder, arm=arm).data for arm in ("avf", "baseline"))
    assert (untrusted.metrics, untrusted.tags["caveat/score"]) == ({}, "untrusted")
    assert trusted.metrics["0 main/score"] == 0.25


def test_a_row_is_one_run_with_plain_names_across_lanes_and_seeds(cli, tracked_folder):
    for arm, values in (("avf", (0.25, 0.75)), ("baseline", (0, 0.25))):
        store_seeds(tracked_folder, values, arm=arm)
        store(tracked_folder, {"gap": values[1]}, arm=arm, lane="divergence", script="dev", rubric="code")
    for _ in range(2):
        cli("compare", tracked_folder, *LOGGED)
    rows = logged_rows(tracked_folder)
    assert (
        rows.keys() == {"fake avf blunt", "fake baseline blunt"} and len(logged_runs(tracked_folder)[1]) == 9
    )
    avf = rows["fake avf blunt"].data
    assert avf.metrics.items() >= {"score": 0.5, "n/score": 2, "gap": 0.75}.items()
    assert avf.metrics["low/score"] < 0.5 < avf.metrics["high/score"]
    assert [set(avf.params[key].split(", ")) for key in ("model", "arm", "axis", "script", "rubric")] == [
        {"fake"},
        {"avf"},
        {"blunt"},
        {"dev", "short"},
        {"code", "narrative"},
    ]
    assert sweep_run(tracked_folder).data.metrics == {}


@pytest.mark.parametrize("is_own_store", [True, False])
def test_the_param_rubric_follows_a_new_scoring(
    run, cli, tracked_folder, tmp_path, monkeypatch, is_own_store
):
    if not is_own_store:
        database = (tracked_folder / "mlflow.db").rename(tmp_path / "team.db")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{database}")
    folder = run(*TALK, *LOGGED).folder
    client, [before] = logged_runs(tracked_folder)
    client.set_tag(before.info.run_id, "owner", "Dana")
    assert "Logged to MLflow" in cli("analyse", folder, "rubric=narrative").out
    [after] = logged_runs(tracked_folder)[1]
    assert (before.data.params["rubric"], after.data.params["rubric"]) == ("narrative_code", "narrative")
    assert (after.data.tags["owner"], after.data.params["arm"]) == ("Dana", "baseline")
    assert (after.info.run_id == before.info.run_id) == is_own_store


def test_an_earlier_releases_figures_stay_on_the_parent_until_a_cell_is_scored_again(cli, tracked_folder):
    cells = [store(tracked_folder, {"score": 0.25}, arm=arm) for arm in ("avf", "baseline")]
    cli("compare", *cells, *LOGGED)
    logged_runs(tracked_folder)[0].log_metric(sweep_run(tracked_folder).info.run_id, "score/arm:avf", 0.25)
    cli("compare", *cells, *LOGGED, "compare.alpha=0.01")
    assert sweep_run(tracked_folder).data.metrics == {"score/arm:avf": 0.25}
    for file in (cells[0] / "result.json", cells[0] / "scores.json"):
        file.write_text(file.read_text().replace("0.25", "0.5"))
    cli("compare", *cells, *LOGGED)
    assert math.isnan(sweep_run(tracked_folder).data.metrics["score/arm:avf"])


def test_the_printed_command_opens_the_experiment(run, cli, tracked_folder, monkeypatch):
    printed = (
        run(*TALK, *LOGGED, "mlflow.experiment='shop, 2027'").out.split("browse with `")[1].split("`")[0]
    )
    announced = []
    monkeypatch.setattr("identity_eval.cli.ui.subprocess.Popen", lambda words: announced.append(words[-1]))
    monkeypatch.setattr("identity_eval.cli.ui.os.execve", lambda *_: 0)
    cli(*shlex.split(printed)[1:], "--port", 0)
    with opened(tracked_folder) as client:
        experiment = client.get_experiment_by_name("shop, 2027")
    assert f"#/experiments/{experiment.experiment_id}/runs" in announced[0]


@pytest.mark.quick
def test_a_description_holds_the_summary_and_details_or_the_crash():
    done = Result(
        status="complete", factors={}, summary=("It asked.", "No verdict."), details=("- old", "+ new")
    )
    assert cell_description(CellReport(done)) == "It asked.\n\nNo verdict.\n\n    - old\n    + new"
    crashed = cell_description(CellReport(Result(status="failed", factors={}, error="the server is down")))
    assert "crashed" in crashed and "the server is down" in crashed
