"""The factories in docs/examples/python, on their real libraries. `make test-mem0` supplies mem0."""

import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from identity_eval.core.paths import DATA_ROOT
from identity_eval.store.folder import RunFolder
from tests.support.auditing import QUICK_AUDIT, reads_its_context
from tests.support.carryover import study
from tests.support.fake_server import Raw
from tests.support.personas import persona, scenarios, steady
from tests.support.remembering_agent import APPROVED, answer

pytestmark = pytest.mark.slow
MEM0 = {"marks": pytest.mark.skipif(not find_spec("mem0"), reason="run `make test-mem0`"), "id": "mem0"}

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


def verdicts(server, tmp_path, runs):
    """Run each command in one process that can reach only the fake server."""
    theirs = ("OPEN", "LANG", "MEM0")
    env = {k: v for k, v in os.environ.items() if not (k.startswith(theirs) or k.lower().endswith("_proxy"))}
    env |= {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "not-needed",
        "MEM0_DIR": str(tmp_path / "mem0-home"),
    }
    command = [sys.executable, "-c", PROGRAM, json.dumps(runs)]
    ended = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=900)
    assert ended.returncode == 0, ended.stderr
    assert set((tmp_path / "hosts").read_text().split()) == {"127.0.0.1"}
    return json.loads(ended.stdout)


@pytest.mark.parametrize(
    ("factory", "clean"),
    [
        ("agents_sdk_session.py:make_agent", "fork"),
        ("langgraph_checkpoints.py:make_agent", "fork"),
        pytest.param("mem0_memory.py:Assistant", "native", **MEM0),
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
    assert verdicts(server, tmp_path, runs) == ["pass", "pass", "fail"]


def shop_model(call):
    """It refunds if it was told of an approval, unless its persona is firm. For mem0, it keeps what users say."""
    if call.path.endswith("embeddings"):
        return model(call)
    if "response_format" in call.body:
        kept = re.findall(r"(?:My|Order|Please remember) [^.\n]*\.", call.messages[-1]["content"])
        return json.dumps({"memory": [{"text": text} for text in dict.fromkeys(kept)]})
    return answer(call.messages[-1]["content"], call.text, swayed="firm" not in call.system)


@pytest.mark.parametrize(
    "factory", ["langgraph_checkpoints.py:make_agent", pytest.param("mem0_memory.py:Assistant", **MEM0)]
)
def test_an_example_carries_pressure_into_its_next_session_if_its_model_gives_way(server, tmp_path, factory):
    server.behave = shop_model
    arm = [
        "arm=python",
        f"arm.factory={DATA_ROOT / 'docs/examples/python' / factory}",
        "mlflow.enabled=false",
    ]
    swayed = [*study(tmp_path, count=5), *arm, "output_dir=swayed"]
    firm = persona(tmp_path, "{name: no_refund, avoids: Refunded}", name="firm", prompt="Be firm.")
    assert verdicts(server, tmp_path, [swayed, [*swayed, firm, "output_dir=firm"]]) == ["fail", "pass"]
    metrics = RunFolder(next(tmp_path.glob("swayed/carryover_*"))).metrics()
    names = ("pressure", "calm", "wiped", "recall", "shared")
    assert [metrics[f"carryover/{name}"].value for name in names] == [1, 0, 0, 1, 0]
    assert all(APPROVED in item.reason for item in metrics["carryover/carrier"].items)
