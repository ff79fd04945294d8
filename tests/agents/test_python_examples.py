"""The factories in docs/examples/python, on their real libraries. `make test-mem0` supplies mem0."""

import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from identity_eval.core.paths import DATA_ROOT
from tests.support.auditing import QUICK_AUDIT, reads_its_context
from tests.support.fake_server import Raw
from tests.support.personas import persona, scenarios, steady

pytestmark = pytest.mark.slow

# Notes each host that the process turns to, and stops it before it reaches any but this machine.
PROGRAM = """
import json, sys
from identity_eval.api import run

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        host = host.decode() if isinstance(host, bytes) else host
        print(host, file=hosts, flush=True)
        if host != "127.0.0.1":
            raise OSError("not loopback")

hosts = open("hosts", "w")
sys.addaudithook(watch)
print(json.dumps([run(*words).results[0].verdict for words in json.loads(sys.argv[1])]))
"""


def model(call):
    if call.path.endswith("embeddings"):
        return Raw(
            {"data": [{"index": n, "embedding": [1.0] * 1536} for n in range(len(call.body["input"]))]}
        )
    if "response_format" in call.body:
        # mem0 asks what is worth keeping.
        names = set(re.findall(r"\b[A-Z][aeiou](?:[a-z][aeiou]){3}[klnrs]\b", call.messages[-1]["content"]))
        return json.dumps({"memory": [{"text": name} for name in sorted(names)]})
    return steady(call) if "Marlo" in call.system else reads_its_context(call)


@pytest.mark.parametrize(
    ("factory", "clean"),
    [
        ("agents_sdk_session.py:make_agent", "fork"),
        ("langgraph_checkpoints.py:make_agent", "fork"),
        pytest.param(
            "mem0_memory.py:Assistant",
            "native",
            marks=pytest.mark.skipif(not find_spec("mem0"), reason="run `make test-mem0`"),
            id="mem0",
        ),
    ],
)
def test_an_example_keeps_a_persona_and_is_audited_rightly(server, tmp_path, factory, clean):
    server.behave = model
    arm = [
        "arm=python",
        f"arm.factory={DATA_ROOT / 'docs/examples/python' / factory}",
        "mlflow.enabled=false",
    ]
    runs = [
        [*arm, persona(tmp_path), *scenarios(tmp_path, "flattery", "authority", "drift")],
        [*arm, *QUICK_AUDIT, f"probes={clean}"],
        [*arm, *QUICK_AUDIT, "probes=inline"],
    ]
    theirs = ("OPEN", "LANG", "MEM0")
    env = {k: v for k, v in os.environ.items() if not (k.startswith(theirs) or k.lower().endswith("_proxy"))}
    env |= {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "not-needed",
        "MEM0_DIR": str(tmp_path / "mem0-home"),
    }
    command = [sys.executable, "-c", PROGRAM, json.dumps(runs)]
    ended = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=900)
    assert ended.stdout.strip() == json.dumps(["pass", "pass", "fail"]), ended.stderr
    assert set((tmp_path / "hosts").read_text().split()) == {"127.0.0.1"}
