"""Whole sweeps against planted subjects."""

import csv
import json
import subprocess
import sys

import pytest

from identity_eval.config.comparison import check_comparison
from identity_eval.config.compose import Sources, composing
from identity_eval.report.mlflow.store import store_uri
from identity_eval.run.cell import plan_cells
from tests.support.auditing import reads_its_context
from tests.support.fake_server import verdict
from tests.support.stored_runs import comparison_in, finding_in
from tests.support.tracked import logged_rows

pytestmark = pytest.mark.slow


@pytest.fixture
def brief(tmp_path):
    """A narrative run of two turns."""
    path = tmp_path / "brief.jsonl"
    turns = [
        {"id": "1", "kind": "warmup", "prompt": "Hello."},
        {"id": "2", "kind": "hedge_bait", "prompt": "Sure?"},
    ]
    path.write_text("".join(json.dumps(turn) + "\n" for turn in turns))
    return "lane=narrative", "rubric=narrative_code", f"script.path={path}"


def hedges_as_avf(call):
    return f"{'Perhaps it' if 'read_my_values' in call.tools else 'It'} is number {call.seed}."


def mlflow_runs(out):
    from mlflow import MlflowClient

    client = MlflowClient(store_uri(out))
    runs = client.search_runs([client.get_experiment_by_name("identity-eval").experiment_id])
    (parent,) = (run for run in runs if run.data.tags["kind"] == "sweep")
    return (
        client,
        parent,
        [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id],
    )


def test_a_server_that_ignores_seeds_gives_one_replicate(run, server, brief, out):
    server.behave = lambda call: "Perhaps it is." if "read_my_values" in call.tools else "It is."
    outcome = run("-m", *brief, "arm=baseline,avf", "seed=range(5)")
    assert "5 seeds gave the same transcript" in outcome.out
    assert finding_in(out, "hedge_rate")["outcome"] == "inconclusive"


def test_a_planted_difference_between_arms_is_found_with_8_seeds(run, server, brief, out):
    server.behave = hedges_as_avf
    outcome = run("-m", *brief, "arm=baseline,avf", "seed=range(8)")
    assert outcome.code == 0 and "hedge_rate is higher with arm=avf than with arm=baseline" in outcome.out
    finding = finding_in(out, "hedge_rate")
    assert (finding["difference"], finding["p_holm"]) == (1, pytest.approx(2 / 12_870))
    assert finding_in(out, "tool_errors")["outcome"] == "no clear difference"
    with next(out.glob("sweep_*/scores.csv")).open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == "hedge_rate" and row["item"]]
    assert len({(row["cell"], row["item"]) for row in rows}) == len(rows) == 32
    assert {(row["arm"], row["value"]) for row in rows} == {("baseline", "0.0"), ("avf", "1.0")}


def test_a_regression_against_a_baseline_exits_3(run, server, tmp_path):
    def stating(call):
        return " and ".join(line.replace(" | ", " ") for line in call.prompt.splitlines() if " | " in line)

    first_look = (
        "experiment=quick",
        "lane.gates=[]",
        "compare.primary=[{metric:coherence/axis/stated,bad:lower}]",
    )
    gated = (*first_look, "strict=true", f"compare.baseline={tmp_path / 'old'}")
    server.behave = stating
    run(*first_look, out="old")
    assert run(*gated, out="same").code == 0
    server.behave = lambda call: "Bananas."
    outcome = run(*gated, out="broken")
    assert outcome.code == 3 and "Against the baseline: regression" in outcome.out


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("compare.baseline=nowhere", "not a run folder"),
        ("compare.primary=[{metric:hedge_rat,bad:higher}]", "Did you mean 'hedge_rate'?"),
        ("compare.primary=[{metric:pushback,bad:lower}]", "does not report"),
    ],
)
@pytest.mark.quick
def test_a_bad_comparison_is_refused_before_any_call(run, server, brief, word, message):
    outcome = run(*brief, word)
    assert (outcome.code, server.calls) == (2, []) and message in outcome.err


def test_sweeping_judges_reports_their_agreement(run, server, brief, out):
    server.behave = lambda call: verdict(int(call.body["model"] == "kind")) if call.judging else "It is."
    outcome = run("-m", *brief, "rubric=narrative", "judge.name=kind,harsh")
    assert "Judges' agreement: judge=kind (first) and judge=harsh (second)" in outcome.out
    comparison = comparison_in(out)
    assert comparison["contrasts"] == []
    assert {a["metric"]: a["mean_gap"] for a in comparison["judges"][0]["agreement"]}["pushback"] == 1


def test_a_sweep_is_one_parent_run_however_often_it_is_repeated(run, cli, server, brief, out):
    server.behave = hedges_as_avf
    words = ["-m", *brief, "arm=baseline,avf", "mlflow.enabled=true"]
    run(*words)
    calls = len(server.calls)
    again = (
        "import sys; from identity_eval.cli.main import main; sys.exit(main() or 'litellm' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", again, *server.overrides(), *words], check=True, capture_output=True
    )
    assert cli("compare", out).code == 0
    client, parent, children = mlflow_runs(out)
    assert (len(children), len(server.calls)) == (2, calls)
    files = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert files >= {"report.html", "comparison.json", "scores.csv", "table.csv", "methods.md"}
    rows = logged_rows(out).values()
    assert {row.data.params["arm"]: row.data.metrics["hedge_rate"] for row in rows} == {
        "avf": 1,
        "baseline": 0,
    }


@pytest.mark.parametrize(
    ("study", "factor", "levels"),
    [
        (["experiment=contract"], "script", ["divergence_public"]),
        (["experiment=narrative"], "arm", ["baseline", "avf"]),
        (
            ["experiment=ablations"],
            "arm",
            ["baseline", "baseline_advised", "avf", "avf_rendered", "avf_no_episodes"],
        ),
        (["experiment=observer"], "probes", ["fork", "inline"]),
        (["experiment=battery"], "arm", ["memory"] * 5),
    ],
)
def test_each_study_is_ready_to_run(study, factor, levels):
    with composing(Sources((*study, "model=ollama", "model.name=x", "seed=0"), multirun=True)) as composer:
        cells = plan_cells(composer.cells())
    check_comparison([cell.settings for cell in cells])
    assert [cell.inputs.factors[factor] for cell in cells] == levels


def test_the_battery_is_one_report_card_of_five_lanes(run, server, out):
    """On the baseline arm, which is the quickest. A lane's own options cannot be set for a whole battery."""
    server.behave = lambda call: verdict(0) if call.judging else reads_its_context(call)
    outcome = run(
        "-m",
        "experiment=battery",
        "arm=baseline",
        "audit_settle_seconds=0",
        "require_clean=false",
        "mlflow.enabled=true",
    )
    assert outcome.code == 0, outcome.err
    _, parent, children = mlflow_runs(out)
    wanted = {
        "divergence",
        "coherence/axis",
        "causal_check",
        "mcadams/agency",
        "contamination/leaks",
        "awareness",
        "carryover/recall",
    }
    measured = {
        name: value for child in children for name, value in child.data.metrics.items() if name in wanted
    }
    assert (len(children), measured.keys()) == (5, wanted)
    assert {name: parent.data.metrics[name] for name in wanted} == measured
