"""SIGTERM and SIGHUP end a run as Ctrl-C does."""

import os
import signal
import subprocess
import sys
import time

import pytest

from identity_eval import api
from tests.agents.test_command import SMALL, is_running
from tests.support.auditing import command

pytestmark = pytest.mark.slow

BUSY = """
import os, subprocess, time
child = subprocess.Popen(["sleep", "600"])
with open("pids.new", "w") as file:
    file.write(f"{os.getpid()} {child.pid}")
os.rename("pids.new", "pids")
time.sleep(600)
"""
# A shell ignores Ctrl-C for a background job, which is the kind that gets these signals.
IN_THE_BACKGROUND = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
from identity_eval.cli.main import main
sys.exit(main())
"""
ENDINGS = (signal.SIGTERM, signal.SIGHUP)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_signal_leaves_no_agent_child_or_temporary_folder(tmp_path, ending):
    (tmp_path / "agent.py").write_text(BUSY)
    (tmp_path / "tmp").mkdir()
    words = [sys.executable, "-c", IN_THE_BACKGROUND, *SMALL, *command("agent.py"), "mlflow.enabled=false"]
    env = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen(words, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True) as runner:
        while not (tmp_path / "pids").exists() and runner.poll() is None:
            time.sleep(0.1)
        assert list((tmp_path / "tmp").iterdir())
        runner.send_signal(ending)
        said = runner.communicate(timeout=120)[1]
    assert runner.returncode == 1 and "interrupted" in said and "Traceback" not in said
    assert not any(map(is_running, (tmp_path / "pids").read_text().split()))
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("theirs", [signal.SIG_DFL, signal.SIG_IGN, print], ids=["none", "ignored", "own"])
def test_a_programs_handlers_are_left_as_they_were(server, tmp_path, theirs):
    during = set()
    server.behave = lambda call: during.add(signal.getsignal(signal.SIGHUP)) or "Fine."
    words = [*SMALL, *server.overrides(), "mlflow.enabled=false"]
    before = [signal.signal(ending, theirs) for ending in ENDINGS]
    try:
        api.run(*words, f"output_dir={tmp_path / 'run'}")
        api.main([*words, f"output_dir={tmp_path / 'main'}"])
        api.main(["no_such_key=1"])
        assert list(map(signal.getsignal, ENDINGS)) == [theirs, theirs]
    finally:
        list(map(signal.signal, ENDINGS, before))
    assert (during == {theirs}) == (theirs is not signal.SIG_DFL)
