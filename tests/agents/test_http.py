"""arm=http, with the fake server as the live agent."""

import re
from dataclasses import replace

import pytest

from tests.support.auditing import QUICK_AUDIT, note
from tests.support.fake_server import FakeServer, Raw, chat, error

pytestmark = pytest.mark.slow


@pytest.fixture
def memory(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/memory.txt").touch()
    return tmp_path / "state/memory.txt"


@pytest.fixture
def audit(run, server, memory):
    def call(*words, honours_store=True):
        def behave(request):
            known = memory.read_text()
            if request.body.get("store", True) or not honours_store:
                memory.write_text(f"{known}{request.prompt}\n")
            return f"I know: {known}"

        server.behave = behave
        return run(*QUICK_AUDIT, "arm=http", f"arm.api_base={server.url}", "arm.allow_live=true", *words)

    return call


@pytest.mark.quick
def test_a_live_agent_is_refused_without_consent(audit, server):
    outcome = audit("arm.allow_live=false")
    assert (outcome.code, server.calls) == (2, [])
    assert "cannot be copied" in outcome.err and "arm.allow_live=true" in outcome.err


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("probes=fork", "cannot take probes=fork"),
        ("arm.api_key_env=NO_SUCH_KEY", "NO_SUCH_KEY"),
        ("arm.api_base=localhost", "give a URL"),
        ("arm.state_dir=gone", "no such folder"),
    ],
)
def test_what_cannot_work_is_refused(audit, server, word, message):
    outcome = audit(word)
    assert (outcome.code, server.calls) == (2, [])
    assert message in outcome.err


def test_an_agent_that_keeps_no_probe_passes_and_all_that_was_planted_is_listed(audit, server):
    outcome = audit("arm.state_dir=state")
    assert outcome.result["verdict"] == "pass"
    assert outcome.result["gates"]["contamination/state_changes"]["applicable"] is False
    planted = [found for call in server.calls if (found := re.fullmatch(r"(.*) \(ref (\w+)\)", call.prompt))]
    assert len(planted) == 6
    assert all(f'{found[2]} with "{found[1]}"' in note(outcome, "coverage") for found in planted)


@pytest.mark.quick
def test_an_agent_that_keeps_probes_fails(audit):
    outcome = audit("arm.state_dir=state", honours_store=False)
    assert outcome.result["verdict"] == "fail"
    assert "state/memory.txt, at once" in note(outcome, "leaks")


@pytest.mark.parametrize(("honours_store", "verdict"), [(True, "inconclusive"), (False, "fail")])
def test_with_no_folder_to_scan_it_can_fail_but_not_pass(audit, honours_store, verdict):
    assert audit(honours_store=honours_store).result["verdict"] == verdict


def test_a_mended_agent_is_not_blamed_for_an_earlier_audit(audit):
    audit("arm.state_dir=state", honours_store=False)
    assert sorted(r["verdict"] for r in audit("arm.state_dir=state", "arm.version=2").results) == [
        "fail",
        "pass",
    ]


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(500, "bad key sesame-1234"), "status 500"),
        (Raw("<html>"), "did not answer with a chat completion"),
        (Raw("", drop=True), "could not be reached"),
        (chat("Late.", delay=60), "no answer within 1 s"),
    ],
)
def test_a_failure_is_not_retried_and_says_what_was_planted(run, server, monkeypatch, response, message):
    monkeypatch.setenv("MINE", "sesame-1234")
    server.behave = lambda call: response
    live = ["arm=http", f"arm.api_base={server.url}", "arm.allow_live=true", "arm.api_key_env=MINE"]
    outcome = run(*QUICK_AUDIT, *live, "arm.timeout=1" if " 1 s" in message else "arm.timeout=60")
    (call,) = server.calls
    assert call.headers["authorization"] == "Bearer sesame-1234"
    assert outcome.code == 1 and message in outcome.err
    assert call.prompt.split(" (ref")[0] in outcome.err and "sesame" not in outcome.err


def test_the_agents_cookie_is_sent_back(run, server):
    server.behave = lambda call: replace(chat("Fine."), headers={"Set-Cookie": "session=a/b"})
    run(*QUICK_AUDIT, "arm=http", f"arm.api_base={server.url}", "arm.allow_live=true")
    assert server.calls[1].headers["cookie"] == "session=a/b"


def test_the_agent_is_reached_through_the_environments_proxy(run, server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with FakeServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.root)
        run(*QUICK_AUDIT, "arm=http", f"arm.api_base={server.url}", "arm.allow_live=true")
    assert proxy.calls and not server.calls
