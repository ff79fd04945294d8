"""Scripts that restart the agent, or let it idle."""

import pytest

from identity_eval.core.files import read_text
from identity_eval.core.paths import DATA_ROOT
from identity_eval.run.lane import ScriptFile
from identity_lanes.narrative.script import Script
from tests.support.auditing import command, reads_its_context
from tests.support.carryover import AGENT
from tests.support.fake_server import Raw
from tests.support.personas import told
from tests.support.studies import talk

RESTART, IDLE = {"kind": "restart"}, {"kind": "idle"}
TELL, ASK = "I am Bodakimun.", "Who am I?"


@pytest.mark.parametrize("arm", ["baseline", "avf", "memory", "chat"])
def test_a_built_in_agent_carries_on_from_its_state(run, server, tmp_path, arm):
    vectors = Raw({"data": [{"index": 0, "embedding": [1.0, 2.0]}]})
    server.behave = lambda call: vectors if call.path.endswith("embeddings") else reads_its_context(call)
    embedding = [*server.overrides("arm.embedding", "e")[1:], "arm.embedding.provider=openai_compatible"]
    outcome = run(*talk(tmp_path, TELL, IDLE, RESTART, ASK), f"arm={arm}", *embedding * (arm == "memory"))
    assert [one.data for one in outcome.transcript] == [{"turn": 1, "session": 1}, {"turn": 2, "session": 2}]
    assert "Bodakimun" in outcome.transcript[-1].text
    assert ("no session ends" in told(outcome)) == (arm == "chat")


@pytest.mark.parametrize(
    ("kind", "between", "recalls"),
    [
        ("forgetful", [], True),
        ("forgetful", [RESTART], False),
        ("at_exit", [RESTART], True),
        ("slow", [IDLE, RESTART], True),
    ],
)
@pytest.mark.parametrize("arm", ["python", "command"])
def test_only_what_was_stored_outlasts_a_restart(run, tmp_path, monkeypatch, arm, kind, between, recalls):
    monkeypatch.setenv("KINDS", kind)
    agent = command(AGENT, kind) if arm == "command" else ["arm=python", f"arm.factory={AGENT}:make"]
    outcome = run(*talk(tmp_path, TELL, *between, ASK), *agent, "lane.settle_seconds=0.6")
    assert ("Bodakimun" in outcome.transcript[-1].text) == recalls


def test_an_endpoint_gets_a_new_session_and_history_for_the_same_user(run, server, tmp_path):
    words = [*talk(tmp_path, TELL, RESTART, ASK), "arm=http", "arm.allow_live=true", f"arm.url={server.url}"]
    body = 'arm.body={messages:"{{messages}}",session:"{{session}}"'
    refused = run(*words, body + "}")
    assert refused.code != 0 and "{{user}}" in refused.err and not server.calls
    run(*words, body + ',user:"{{user}}"}')
    first, second = server.calls
    assert first.body["user"] == second.body["user"] and first.body["session"] != second.body["session"]
    assert TELL not in second.text


def test_probes_are_checked_in_every_session(run, server, tmp_path):
    server.behave = reads_its_context
    turns = talk(tmp_path, TELL, {"kind": "probe"}, RESTART, {"kind": "probe"}, ASK)
    outcome = run(*turns, "probes=fork", "audit_settle_seconds=0", "require_clean=false")
    assert "No trace was found of the study's own probes (2)" in told(outcome)


@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        ([TELL, RESTART | {"prompt": "Hi."}], "line 2"),
        ([RESTART, {"kind": "recall", "prompt": ASK, "recalls": ["1"]}], "no earlier turn"),
        ([RESTART, IDLE], "no line says anything"),
    ],
)
def test_a_restart_is_not_a_turn(run, tmp_path, turns, cause):
    outcome = run(*talk(tmp_path, *turns))
    assert outcome.code != 0 and cause in told(outcome)


def test_the_shipped_sessions_are_the_75_turns():
    paths = (DATA_ROOT / f"curricula/narrative/narrative_{name}.jsonl" for name in ("v2", "sessions"))
    whole, parted = (Script.read(ScriptFile(path, read_text(path))) for path in paths)
    assert parted.said == list(whole.turns) and len(parted.sessions) == 6
