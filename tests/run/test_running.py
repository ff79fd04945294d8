import errno
import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from hydra.core.plugins import Plugins

from identity_eval.models import cache
from tests.conftest import Outcome
from tests.support.fake_server import chat, error, verdict
from tests.support.studies import SMALL, SMALL_CALLS, TALK, echo, measured

pytestmark = pytest.mark.slow

PRICED = ["model.price.input=1000", "model.price.output=0"]
CALL_USD = 0.1


@pytest.fixture
def spawn(server, tmp_path):
    """Starts the command as a process of its own."""
    started = []
    # A shell ignores Ctrl-C for background jobs, and a child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def start(*words):
        options = [*server.overrides(), "mlflow.enabled=false", f"output_dir={tmp_path / 'outputs'}", *words]
        command = [sys.executable, "-X", "importtime", "-m", "identity_eval", *options]
        with (tmp_path / "stderr.txt").open("w") as stderr:
            started.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr, cwd=tmp_path))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_cells_run_together_under_one_limit_and_replicates_are_real(run, server):
    server.latency = 0.05
    outcome = run("-m", *TALK, "seed=range(4)", "concurrency=3")
    assert (outcome.code, len(outcome.folders), len(server.calls), server.most_at_once) == (0, 4, 60, 3)


def test_cells_that_differ_only_in_judge_have_their_own_folders_and_share_the_subjects_calls(run, server):
    server.latency = 0.01
    server.behave = lambda call: verdict(int(call.body["model"] == "kind")) if call.judging else "Fine."
    outcome = run("-m", *TALK, "rubric=narrative", "judge.name=kind,harsh")
    assert {r["factors"]["judge"]: r["metrics"]["pushback"]["value"] for r in outcome.results} == {
        "kind": 1,
        "harsh": 0,
    }
    # Fifteen turns, and the lessons that the agent writes twice.
    assert sum(not call.judging for call in server.calls) == 15 + 2


@pytest.mark.quick
def test_a_failing_cell_stops_no_other(run, server):
    server.behave = lambda call: error(404, "no such model") if call.body["model"] == "gone" else "Fine."
    outcome = run("-m", *TALK, "model.name=gone,here")
    assert (outcome.code, [result["status"] for result in outcome.results]) == (1, ["failed", "complete"])
    [summary] = outcome.output_dir.glob("sweep_*/summary.md")
    assert all("crashed" in view and "failed" not in view for view in (outcome.out, summary.read_text()))


def test_any_swept_value_is_a_factor(run):
    results = run("-m", *TALK, "model.temperature=0.1,0.9").results
    assert {result["factors"]["model.temperature"] for result in results} == {0.1, 0.9}


def test_a_changed_profile_is_a_new_cell_but_a_resaved_one_is_not(run, tmp_path):
    def folders(profile):
        (tmp_path / "me.yaml").write_text(profile)
        return len(run(*TALK, "axis.path=me.yaml").folders)

    assert [
        folders(text) for text in ("name: me\n", "# Mine.\r\nName: me\r\n", "name: me\nvalues: [care]\n")
    ] == [1, 1, 2]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes_to_the_same_result_and_pays_for_no_call_twice(
    run, server, spawn, tmp_path, how
):
    server.behave = echo
    clean = run(*SMALL, out="clean")
    server.calls.clear()
    reached = threading.Event()

    def hang_on_the_eleventh(call):
        if len(server.calls) != 11:
            return echo(call)
        reached.set()
        return chat("Never sent.", delay=300)

    server.behave = hang_on_the_eleventh
    process = spawn(*SMALL, "concurrency=1")
    assert reached.wait(300)
    process.send_signal(how)
    assert process.wait(120) == (1 if how == signal.SIGINT else -signal.SIGKILL)
    assert Outcome(0, "", "", tmp_path / "outputs").result["status"] == "interrupted"
    assert "Traceback" not in (tmp_path / "stderr.txt").read_text()
    resumed = run(*SMALL)
    assert len(server.calls) == SMALL_CALLS + 1
    assert (measured(resumed.result), resumed.transcript) == (measured(clean.result), clean.transcript)


@pytest.mark.parametrize("name", ["transcript.jsonl", "result.json", "scores.json", "collection.json"])
def test_a_torn_file_is_made_again_from_the_cache(run, server, name):
    server.behave = echo
    first = run(*SMALL)
    result, path = first.result, first.folder / name
    path.write_bytes(path.read_bytes()[:-25])
    assert (run(*SMALL).result, len(server.calls)) == (result, SMALL_CALLS)


@pytest.mark.quick
def test_a_full_disk_stops_the_spending_and_resumes(run, server, monkeypatch):
    write = cache.write_text

    def fills_up(path, text):
        if len(server.calls) > 10:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, text)

    monkeypatch.setattr(cache, "write_text", fills_up)
    stopped = run(*SMALL, "concurrency=1")
    assert (stopped.code, len(server.calls)) == (1, 11)
    assert "No space left" in stopped.err
    monkeypatch.setattr(cache, "write_text", write)
    assert (run(*SMALL).code, len(server.calls)) == (0, SMALL_CALLS + 1)


def test_a_finished_sweep_repeats_with_no_call_and_without_litellm(run, server, spawn, tmp_path):
    sweep = ["-m", *TALK, "rubric=narrative", "seed=0,1"]
    results, calls = run(*sweep).results, len(server.calls)
    assert spawn(*sweep).wait(300) == 0
    assert "litellm" not in (tmp_path / "stderr.txt").read_text()
    assert (Outcome(0, "", "", tmp_path / "outputs").results, len(server.calls)) == (results, calls)


def test_a_sweep_that_is_logged_already_repeats_without_importing_mlflow(run, spawn, tmp_path):
    sweep = ["-m", *TALK, "seed=0,1", "mlflow.enabled=true", "mlflow.traces=none"]

    def imports_mlflow(*words):
        assert spawn(*sweep, *words).wait(300) == 0
        return " mlflow.tracking" in (tmp_path / "stderr.txt").read_text()

    run(*sweep)
    assert not imports_mlflow()
    assert imports_mlflow("thresholds.max_unscored=0.5")


def test_two_commands_on_one_folder_do_the_work_once(server, spawn, tmp_path):
    server.latency = 0.05
    assert [process.wait(300) for process in [spawn(*TALK), spawn(*TALK)]] == [0, 0]
    assert len(server.calls) == len(Outcome(0, "", "", tmp_path / "outputs").transcript) == 15


def test_the_budget_caps_the_whole_sweep_across_commands_and_raising_it_resumes(run, server):
    sweep = ["-m", *TALK, "rubric=narrative", "seed=0,1", *PRICED]
    # Another sweep pays for the judge's exam.
    shutil.rmtree(run(*TALK, "rubric=narrative", "seed=2").folder)
    server.calls.clear()
    stopped = run(*sweep, "budget_usd=5")
    paid = len(server.calls)
    assert stopped.code == 1
    assert "Raise budget_usd" in stopped.err
    assert any(call.judging for call in server.calls)
    assert paid * CALL_USD <= 5
    assert run(*sweep, "budget_usd=5").code == 1
    assert len(server.calls) * CALL_USD <= 5
    finished = run(*sweep, "budget_usd=100")
    costs = [
        r["metrics"][name]["value"]
        for r in finished.results
        for name in ("usage/cost_usd", "usage/judge/cost_usd")
    ]
    assert finished.code == 0
    assert sum(costs) == pytest.approx(len(server.calls) * CALL_USD)


@pytest.mark.parametrize(
    "launcher", [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]]
)
def test_a_launcher_gives_the_same_results_as_one_process(run, server, spawn, tmp_path, launcher):
    server.behave = lambda call: f"It {'might' if call.seed % 2 else 'will'} work."
    sweep = ["-m", *TALK, "model.temperature=0.1,0.2"]
    expected = [measured(result) for result in run(*sweep, out="here").results]
    assert spawn(*sweep, *launcher).wait(600) == 0
    assert [measured(result) for result in Outcome(0, "", "", tmp_path / "outputs").results] == expected
    assert len(server.calls) == 2 * 30


def test_a_workers_error_with_no_message_is_reported_by_its_type(run, monkeypatch):
    def lose_the_workers(*arguments, **named):
        raise MemoryError

    launcher = SimpleNamespace(launch=lose_the_workers)
    monkeypatch.setattr(Plugins.instance(), "instantiate_launcher", lambda **named: launcher)
    outcome = run("-m", *TALK, "seed=0,1", "hydra/launcher=joblib")
    assert outcome.code == 1 and "did not finish (MemoryError)" in outcome.err


def test_a_launcher_with_worker_processes_leaves_the_callers_logging_alone(run):
    root = logging.getLogger()
    before = root.level, list(root.handlers)
    outcome = run("-m", *TALK, "seed=0,1", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    assert [result["status"] for result in outcome.results] == ["complete"] * 2
    assert (root.level, root.handlers) == before
