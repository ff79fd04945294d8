"""No command contacts a host that the user did not name."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path
from socketserver import StreamRequestHandler, TCPServer

import pytest

from tests.support.judges import knowing, plant
from tests.support.personas import sound, writing, writing_scenarios
from tests.support.planted_breaks import PIRATE, scenarios, subject, write_persona
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow

GUARD = Path(__file__).parents[1] / "support/loopback_only"
# Several commands share a process, since starting one takes seconds.
COMMANDS = "import json, sys; from identity_eval.api import main; print([main(one) for one in json.loads(sys.argv[1])])"


@pytest.fixture
def dead_end(tmp_path):
    """A proxy that records each request and passes none on.

    litellm fetches its price list in native code, which heeds a proxy and which no audit hook sees.
    """

    class Recorder(StreamRequestHandler):
        def handle(self):
            with (tmp_path / "attempts").open("ab") as attempts:
                attempts.write(self.rfile.readline())

    with TCPServer(("127.0.0.1", 0), Recorder) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


@pytest.fixture
def guarded(tmp_path, dead_end):
    """Starts Python behind the guard and the proxy, with none of the settings that keep libraries quiet."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith(("LITELLM_", "MLFLOW_", "PYTEST_")) or name.lower().endswith("_proxy"))
        and name not in ("CI", "DO_NOT_TRACK")
    }
    (tmp_path / "attempts").touch()
    environment = inherited | {
        "PYTHONPATH": os.pathsep.join([str(GUARD), *filter(None, [os.environ.get("PYTHONPATH")])]),
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), dead_end),
        "NO_PROXY": "127.0.0.1,localhost",
        "ATTEMPTS_FILE": str(tmp_path / "attempts"),
        "PROCESSES_FILE": str(tmp_path / "processes"),
        "OPENAI_API_KEY": "sk-test-0123456789abcdef",
        "IDENTITY_EVAL_PASSPHRASE": "a long enough passphrase",
    }

    def start(*words):
        options = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, *words], start_new_session=True, **options)

    return start


def test_the_guard_records_and_stops_an_attempt(guarded, tmp_path):
    # These are the events that a look-up and a connection raise first. No socket is behind them.
    for event in ("'socket.getaddrinfo', 'a.invalid', 80", "'socket.connect', None, ('b.invalid', 80)"):
        with guarded("-c", f"import sys; sys.audit({event})") as process:
            assert process.wait() == 1
    with guarded("-c", "from urllib.request import urlopen; urlopen('http://c.invalid/')") as process:
        assert process.wait() == 1
    attempts = (tmp_path / "attempts").read_text().splitlines()
    assert attempts == ["a.invalid", "b.invalid", "GET http://c.invalid/ HTTP/1.1"]


def test_no_command_leaves_loopback(guarded, server, tmp_path):
    def succeed(*commands):
        out, _ = guarded("-c", COMMANDS, json.dumps(commands, default=str)).communicate()
        assert out.splitlines()[-1] == str([0] * len(commands))

    speak = subject(rate=1)
    edits = json.dumps({"edits": []})
    server.behave = writing_scenarios(
        writing(lambda call: edits if call.fields == {"edits"} else speak(call), PIRATE)
    )
    plant(server, knowing(sound), logprobs=True)
    script = write_lines(tmp_path / "s.jsonl", scenarios())
    study = ["lane=persona", "rubric=persona_code", f"script.path={script}", write_persona(tmp_path)]
    talk = ["experiment=quick", "lane.cases=2", *server.overrides(), "model.provider=openai"]
    case = {"id": "a", "domain": "kinship", "certainty": "established"}
    node = {"id": "n1", "subject": "Ann", "predicate": "parent of", "object": "Bo"}
    succeed(
        ["-m", *talk, "model.name=gpt-4o,gpt-4o-mini"],
        ["analyse", "outputs"],
        ["compare", "outputs"],
        ["sheet", "outputs", "--rubric", "hedge", "--out", "sheet.csv"],
        ["calibrate", "examples", "--rubric", "mcadams/agency", *server.overrides("judge")],
        ["seal", write_lines(tmp_path / "cases.jsonl", [case | {"graph": {"nodes": [node]}}])],
        [*study, *server.overrides(), "output_dir=broken", "strict=false", "mlflow.enabled=false"],
    )
    [broken] = tmp_path.glob("broken/*/result.json")
    succeed(["explain", broken.parent], ["repair", broken.parent])
    assert (tmp_path / "attempts").read_text() == ""


def test_the_ui_gives_its_address_once_it_answers_and_never_leaves_loopback(guarded, tmp_path):
    (tmp_path / "outputs").mkdir()
    (tmp_path / "outputs/mlflow.db").touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with guarded("-c", COMMANDS, json.dumps([["ui", "--port", str(port)]])) as ui:
        try:
            assert "/#/experiments " in next(line for line in ui.stdout if "MLflow UI:" in line)
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/api/2.0/mlflow/experiments/get?experiment_id=0")
            assert connection.getresponse().status == 200
            connection.close()
        finally:
            os.killpg(ui.pid, signal.SIGKILL)
    assert "uvicorn" in (tmp_path / "processes").read_text()
    assert (tmp_path / "attempts").read_text() == ""
