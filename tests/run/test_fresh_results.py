"""A result that is not from this command says so, or is not used."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from identity_eval import api

SMALL = ("lane.cases=1", "lane.placebos=[filing]")
AGENT = (*SMALL, "arm=python", "arm.factory=leaving:make", "mlflow.enabled=false", "strict=true")
DAY = 86_400 * 1_000_000


def edit_cache(output_dir, edit):
    for path in output_dir.glob("cache/**/*.json"):
        entry = json.loads(path.read_text())
        edit(entry)
        path.write_text(json.dumps(entry))


def test_a_restored_cache_and_a_reused_folder_give_their_count_and_age(run):
    first = run(*SMALL)
    values = first.values
    assert "from the cache" not in first.out
    shutil.rmtree(first.folder)
    edit_cache(first.output_dir, lambda entry: entry.update(made_at=entry["made_at"] - 40 * DAY))
    for _ in ("from the cache", "from the folder"):
        again = run(*SMALL)
        files = [(again.folder / name).read_text() for name in ("summary.md", "report.html")]
        for text in (" ".join(again.out.split()), *files):
            assert f"came from the cache (model {values['usage/calls']:.0f}" in text and "40 days old" in text
        assert again.values == values


def test_a_cache_with_no_times_is_read_and_its_age_is_unknown(run, server):
    first = run(*SMALL)
    calls = len(server.calls)
    shutil.rmtree(first.folder)
    edit_cache(first.output_dir, lambda entry: entry.pop("made_at"))
    assert "of unknown age" in run(*SMALL).out and len(server.calls) == calls


def test_calls_that_the_cells_of_one_command_share_are_not_old(run):
    words = ("-m", *SMALL, "axis=precision,generosity")
    assert "from the cache" not in run(*words).out
    assert "Over all cells" in run(*words).out


@pytest.mark.parametrize(("pin", "heard"), [((), "Two."), (("arm.version=v1",), "One.")])
def test_a_callable_is_measured_afresh_unless_it_is_pinned(tmp_path, monkeypatch, pin, heard):
    for reply in ("One.", "Two."):
        monkeypatch.setenv("REPLY", reply)
        words = (*SMALL, *pin, "mlflow.enabled=false", f"output_dir={tmp_path}")
        [result] = api.run(*words, factory=lambda context: lambda text: os.getenv("REPLY")).results
    assert heard in (result.folder / "transcript.jsonl").read_text()


def command(folder, **environment):
    words = [sys.executable, "-m", "identity_eval", *AGENT]
    return subprocess.run(words, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.slow
def test_an_agent_that_ends_the_process_gives_no_pass_and_leaves_none(tmp_path):
    (tmp_path / "leaving.py").write_text(
        "import atexit, os\n"
        "atexit.register(lambda: os._exit(0))\n"
        "def make(context): return lambda text: os._exit(0) if os.getenv('LEAVE') else 'Hello.'"
    )
    assert command(tmp_path).returncode == 3
    [junit] = tmp_path.glob("outputs/*/junit.xml")
    left = command(tmp_path, LEAVE="1")
    assert left.returncode == 1 and "os._exit" in left.stderr
    assert not junit.exists() and not junit.with_name("summary.md").exists()
    assert "out of date" in junit.with_name("report.html").read_text()
    assert json.loads(junit.with_name("result.json").read_text())["status"] == "interrupted"


@pytest.mark.slow
def test_sys_exit_on_the_runners_own_thread_is_a_failure(tmp_path):
    (tmp_path / "leaving.py").write_text(
        "import sys\nclass make:\n    def __init__(self, context): ...\n    send = property(lambda self: sys.exit(0))"
    )
    outcome = command(tmp_path)
    assert outcome.returncode == 1 and "sys.exit" in outcome.stderr
