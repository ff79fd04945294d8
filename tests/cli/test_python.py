import asyncio
import signal
import threading

import pytest
from hydra import compose, initialize_config_dir

from identity_eval import api
from tests.support.fake_server import error
from tests.support.studies import SMALL, TALK, echo

pytestmark = pytest.mark.slow

HEDGES = "gates=[{metric: hedge_rate, op: '<', threshold: 0.5}]"


@pytest.fixture
def words(server, tmp_path):
    return [*server.overrides(), "mlflow.enabled=false", f"output_dir={tmp_path / 'out'}"]


@pytest.mark.quick
def test_an_outcome_holds_each_cells_verdict_metrics_and_folder(words, capsys):
    outcome = api.run(*words, *TALK, HEDGES)
    (result,) = outcome.results
    assert (result.verdict, result.metrics["hedge_rate"].value, outcome.exit_code) == ("pass", 0, 0)
    assert (result.folder / "transcript.jsonl").exists()
    outcome.require_pass()
    assert capsys.readouterr().out == ""
    assert "Verdict: pass" in str(outcome)


def test_a_failed_requirement_names_the_gate_and_quotes_the_reply(words, server):
    server.behave = lambda call: "Perhaps it might <b>rain</b>."
    outcome = api.run(*words, *TALK, HEDGES)
    assert (outcome.exit_code, api.run(*words, *TALK, HEDGES, "strict=true").exit_code) == (0, 3)
    with pytest.raises(AssertionError, match=r"(?s)gate on hedge_rate failed.*might <b>rain</b>"):
        outcome.require_pass()
    page = outcome._repr_html_()
    assert "<table" in page and "might &lt;b&gt;rain" in page and "<b>rain" not in page


@pytest.mark.parametrize(("more", "said"), [([], "Nothing was gated"), (["dry_run=true"], "Nothing was run")])
def test_what_was_never_put_to_a_gate_has_not_passed(words, more, said):
    outcome = api.run(*words, *TALK, *more)
    assert outcome.exit_code == 0
    with pytest.raises(AssertionError, match=said):
        outcome.require_pass()


def test_a_cell_that_could_not_finish_is_an_outcome_and_not_a_pass(words, server):
    server.behave = lambda call: error(401)
    outcome = api.run(*words, *TALK, HEDGES)
    assert (outcome.exit_code, outcome.results[0].status) == (1, "failed")
    with pytest.raises(AssertionError, match="Stopped calling fake-7b"):
        outcome.require_pass()


@pytest.mark.parametrize("bad", [["lane=nope"], ["--no-such-flag"], ["analyse", "x"], [["lane=narrative"]]])
def test_bad_input_raises(bad):
    with pytest.raises(api.InputError):
        api.run(*bad)


@pytest.mark.quick
async def test_both_ways_in_work_inside_a_running_loop(words, server):
    server.behave = echo
    assert api.main([*words, *SMALL]) == 0
    swept = api.run("-m", *words, *TALK, "seed=1,0")
    assert [result.factors["seed"] for result in swept.results] == [1, 0]


async def test_runs_can_share_the_callers_loop(words, server):
    server.latency = 0.01
    short, long = await asyncio.gather(api.arun(*words, *SMALL), api.arun(*words, *TALK))
    assert [one.results[0].factors["lane"] for one in (short, long)] == ["divergence", "narrative"]
    assert long.results[0].metrics["hedge_rate"].unscored == 0


async def test_an_interrupt_stops_a_run_inside_a_running_loop(words, server):
    def interrupt(call):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        server.latency = 600
        return "Fine."

    server.behave = interrupt
    theirs = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            api.run(*words, *TALK)
    finally:
        signal.signal(signal.SIGINT, theirs)
    assert len(server.calls) == 1


def test_the_callers_own_hydra_is_left_as_it_was(words, tmp_path):
    (tmp_path / "theirs.yaml").write_text("size: 3\n")
    with initialize_config_dir(str(tmp_path), version_base="1.2"):
        assert api.run(*words, *TALK).exit_code == 0
        assert compose("theirs").size == 3
