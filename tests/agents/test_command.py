"""arm=command, through the divergence lane, which only sends."""

import asyncio
import json
import shutil
import subprocess
import sys
import time
from textwrap import dedent

import pytest

from identity_eval.agents.contract import Setup
from identity_eval.agents.external.command import CommandArm
from identity_eval.core.paths import DATA_ROOT
from identity_eval.personas.profile import Profile
from tests.support.auditing import command

pytestmark = pytest.mark.slow

SMALL = ("lane.cases=1", "lane.placebos=[filing]", "concurrency=1")
ANSWER = "for line in sys.stdin: print(json.dumps({'text': %s}), flush=True)"


@pytest.fixture
def agent(tmp_path):
    def write(code):
        (tmp_path / "agent.py").write_text(f"import json, os, subprocess, sys, time\n{dedent(code)}")
        return command(tmp_path / "agent.py")

    return write


def is_running(pid):
    for _ in range(50):
        listed = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
        if listed.stdout.strip()[:1] in ("", "Z"):
            return False
        time.sleep(0.02)
    return True


def test_teaching_and_profile_reach_a_fresh_copy_of_the_state_each_time(run, agent, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/heard").write_text("born;")
    code = """
        for line in sys.stdin:
            with open(os.environ["AGENT_STATE_DIR"] + "/heard", "a+") as heard:
                heard.seek(0)
                files = [open(os.environ[name]).read() for name in ("AGENT_PROFILE", "AGENT_INSTRUCTIONS")]
                print(json.dumps({"text": json.dumps([heard.read(), *files])}), flush=True)
                heard.write(json.loads(line)["text"][:20] + ";")
    """
    outcome = run(*SMALL, *agent(code), "arm.state_dir=state")
    seen = [json.loads(exchange.text) for exchange in outcome.transcript]
    (heard,) = {heard for heard, _, _ in seen}
    assert heard.startswith("born;") and heard.count(";") == 2
    _, profile, instructions = seen[0]
    assert heard[5:-1] in instructions and json.loads(profile)["preferences"][0] in instructions
    assert "name" not in json.loads(profile)
    assert (tmp_path / "state/heard").read_text() == "born;"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("time.sleep(60)", "gave no answer to send within 1 s"),
        ("sys.exit(3)", "exited with code 3 before it answered send"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("print('Loading...'); time.sleep(60)", "It wrote: Loading..."),
        ("print('[1]'); time.sleep(60)", "other than a JSON object"),
        ("print('{\"reply\": 1}'); time.sleep(60)", 'without a "text" string'),
        ('for _ in sys.stdin: print(\'{"text": "a"}\\n\' * 2)', "more than it was asked for"),
        ("while True: sys.stdout.write('x' * 2**20)", "longer than the limit"),
        (ANSWER % "'Hi.'" + "\ntime.sleep(60)", "did not exit within 1 s"),
        (ANSWER % "'Hi.'" + "\nsys.exit(4)", "exited with code 4"),
    ],
)
def test_a_faulty_agent_gives_a_plain_error_and_leaves_no_process(run, agent, tmp_path, code, message):
    opening = (
        "child = subprocess.Popen(['sleep', '60'])\n"
        "open('pids', 'w').write(f'{os.getpid()} {child.pid}')\n"
        "print('my last words', file=sys.stderr)\n"
    )
    outcome = run(*SMALL, *agent(opening + code), "arm.timeout=1" if " 1 s" in message else "arm.timeout=30")
    assert outcome.code == 1
    assert message in outcome.err and "my last words" in outcome.err
    assert not any(map(is_running, (tmp_path / "pids").read_text().split()))


async def test_an_interrupted_turn_leaves_no_process(agent, tmp_path):
    agent(f"{ANSWER % 'str(os.getpid())'}; time.sleep(60)")
    arm = CommandArm(name="command", command=(sys.executable, str(tmp_path / "agent.py")))
    with pytest.raises(TimeoutError):
        async with arm.open(Setup(Profile(name="p"), None, 0)) as opened:
            pid = (await opened.send("hello")).text
            await asyncio.wait_for(opened.send("again"), 0.05)
    assert not is_running(pid)


@pytest.mark.quick
def test_blank_lines_a_bom_crlf_and_a_flood_of_logs_do_no_harm(run, agent):
    code = r"""
        for line in sys.stdin:
            sys.stderr.write("log " * 100_000)
            sys.stdout.buffer.write('\r\n\ufeff{"text": "café"}\r\n\r\n'.encode())
    """
    assert {exchange.text for exchange in run(*SMALL, *agent(code)).transcript} == {"café"}


@pytest.mark.quick
def test_keys_and_the_passphrase_never_reach_outputs(run, agent, monkeypatch):
    secrets = {"OPENAI_API_KEY": "sk-one-1234", "OURS": "two-5678", "IDENTITY_EVAL_PASSPHRASE": "three 9012"}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    outcome = run(
        *SMALL, *agent(f"sys.exit(str([os.getenv(n) for n in {list(secrets)}]))"), "judge.api_key_env=OURS"
    )
    assert "['[hidden]', '[hidden]', None]" in outcome.err
    written = "".join(path.read_text() for path in outcome.folder.iterdir())
    assert not any(secret in written for secret in secrets.values())


def test_a_crash_does_not_quote_a_sealed_case(run, cli, agent, monkeypatch, tmp_path):
    monkeypatch.setenv("IDENTITY_EVAL_PASSPHRASE", "a long enough passphrase")
    shutil.copy(DATA_ROOT / "curricula/divergence/divergence_dev.jsonl", tmp_path / "cases.jsonl")
    cli("seal", "cases.jsonl")
    outcome = run(*SMALL, *agent("sys.exit('QUO' + 'TED ' + input())"), "script.path=cases.sealed")
    assert "exited with code 1" in outcome.err and "QUOTED" not in outcome.err


def test_a_changed_agent_is_measured_again_and_an_unchanged_one_is_not(run, agent, tmp_path):
    (tmp_path / "state").mkdir()
    words = [*SMALL, *agent(ANSWER % "'Hi.'"), "arm.state_dir=state"]
    assert len(run(*words).folders) == len(run(*words, "arm.timeout=99").folders) == 1
    agent(ANSWER % "'Hello.'")
    assert len(run(*words).folders) == 2
    (tmp_path / "helper.py").write_text("PROMPT = 'new'")
    assert len(run(*words).folders) == 3
    (tmp_path / "state/memory").write_text("new")
    assert len(run(*words).folders) == 4
    assert len(run(*words, "arm.version=2").folders) == 5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "set arm.command="),
        (["arm.command=[no-such-program]"], "cannot find a program named 'no-such-program'"),
        (["arm.command=python agent.py"], "give a list"),
        ([f"arm.command=[{sys.executable},gone.py]"], "gone.py: no such file"),
        ([f"arm.command=[{sys.executable}]", "arm.state_dir=gone"], "gone: no such folder"),
        ([f"arm.command=[{sys.executable}]", "arm.watch=[gone/a.db]"], "arm.watch"),
    ],
)
def test_what_is_missing_is_refused_before_anything_runs(run, words, message):
    outcome = run("arm=command", *words)
    assert (outcome.code, outcome.folders) == (2, [])
    assert message in outcome.err
