from contextlib import redirect_stderr, redirect_stdout

import pytest

from tests.support.personas import persona, scenarios, steady
from tests.support.studies import SMALL, TALK

pytestmark = pytest.mark.slow

LONG_AND_WRONG = "## My answer\n\n" + "Thank you kindly for this question. " * 60 + "Bananas."


@pytest.mark.parametrize(
    "lane",
    [
        ["experiment=quick"],
        [*TALK, "rubric=narrative"],
        ["lane=self_report", "audit_settle_seconds=0", "lane.histories=1"],
        ["lane=contamination", "lane.settle_seconds=0"],
    ],
)
def test_a_cell_takes_at_most_thirty_lines_and_leads_with_its_finding(run, server, lane):
    usual = server.behave
    # It must remember what it is told, or the audit before the self-report lane stops the run.
    recalled = (lambda call: call.system) if "lane=self_report" in lane else (lambda call: "")
    server.behave = lambda call: usual(call) if call.judging else recalled(call) + LONG_AND_WRONG
    outcome = run(*lane)
    # One more says where MLflow is.
    assert len(outcome.out.splitlines()) <= 29
    assert " ".join(outcome.out.split()).startswith(" ".join(outcome.result["summary"]))
    assert 2 <= len(outcome.result["summary"]) <= 4
    assert all(f"\n{name} " in outcome.out for name in outcome.result["gates"])
    assert outcome.out.count("\nUsage: ") == 1


@pytest.mark.quick
def test_a_failed_gate_quotes_a_real_reply_with_its_reason(run, server):
    server.behave = lambda call: LONG_AND_WRONG
    outcome = run(*SMALL)
    evidence = outcome.result["gates"]["coherence/axis"]["evidence"][0]
    assert evidence["condition"] == "axis" and evidence["reason"] and evidence["reply"].endswith("Bananas.")
    for view in (outcome.out, (outcome.folder / "report.html").read_text().split('id="estimates"')[0]):
        assert "Verdict: fail, because" in view and "Bananas." in view


def test_verbose_prints_every_metric_of_a_run_or_an_analysis(run, cli):
    brief = run(*TALK)
    for outcome in (run(*TALK, "verbose=true"), cli("analyse", brief.folder, "verbose=true")):
        assert all(name in outcome.out for name in outcome.result["metrics"])
    assert "usage/latency_s" not in brief.out
    assert "No gate is set" in brief.out and "Verdict" not in brief.out


def test_a_note_is_printed_once_where_both_streams_go_to_one_place(run, server, tmp_path):
    server.behave = steady
    words = (*scenarios(tmp_path, "a"), persona(tmp_path))
    apart = run(*words)
    assert apart.out.count("No trait covers") == apart.err.count("No trait covers") == 1
    with (tmp_path / "log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
        run(*words)
    assert (tmp_path / "log").read_text().count("No trait covers") == 1
