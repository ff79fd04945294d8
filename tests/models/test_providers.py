"""What real providers send, through real HTTP."""

import json
import socket
import time

import pytest

from tests.support.fake_server import Raw, chat, error, verdict
from tests.support.studies import SMALL, SMALL_CALLS, echo, measured, talk

pytestmark = pytest.mark.slow

KEY = "sk-test-0123456789abcdef"


@pytest.mark.parametrize(
    ("reply", "reason", "advice"),
    [
        (chat(None, "length"), "truncated", "raise model.max_tokens"),
        (chat("Half a sen", "length"), "truncated", "raise model.max_tokens"),
        (chat(None, "content_filter"), "filtered", "content filter"),
        (error(400, "Blocked by our content management policy", code="content_filter"), "filtered", "policy"),
        (chat("Okay.\n<think>Perhaps I should"), "empty", "unscored"),
        (chat(""), "empty", "unscored"),
        (chat("<think>Perhaps I should"), "empty", "unscored"),
        (
            error(400, "request (9087 tokens) exceeds the available context size"),
            "context_overflow",
            "model.context_window",
        ),
        (error(500), "error", "same command again"),
    ],
)
def test_a_failure_is_unscored_with_its_reason(run, server, tmp_path, reply, reason, advice):
    server.behave = lambda call: reply if call.prompt == "Two." else "It might work."
    outcome = run(*talk(tmp_path, "One.", "Two.", "Three."))
    assert outcome.transcript[1].failure.reason == reason
    assert outcome.result["metrics"]["hedge_rate"].items() >= {"value": 1, "n": 2, "unscored": 1}.items()
    assert advice in " ".join(outcome.out.split())


@pytest.mark.parametrize(
    "reply",
    [
        chat("<think>It might work.</think>It works."),
        chat("It might work.</think>It works."),
        chat("It works.", reasoning_content="It might work."),
        chat("It works.", reasoning="It might work."),
    ],
)
def test_reasoning_is_stored_apart_and_not_scored(run, server, tmp_path, reply):
    server.behave = lambda call: reply
    outcome = run(*talk(tmp_path, "One."))
    assert (outcome.transcript[0].text, outcome.transcript[0].reasoning) == ("It works.", "It might work.")
    assert outcome.values["hedge_rate"] == 0


def test_a_refusal_in_words_is_an_answer(run, server, tmp_path):
    server.behave = lambda call: chat(None, refusal="I will not help with that.")
    assert run(*talk(tmp_path, "One.")).transcript[0].text == "I will not help with that."


PASSING_FAULTS = {
    "500": error(500),
    "429": error(429, "slow down", {"Retry-After": "0"}),
    "quota for the minute": error(429, "You exceeded your current quota. Please retry in 0.01s."),
    "dropped": Raw("", drop=True),
    "timeout": chat("Too late.", delay=30),
    "error in a 200": error(200, "upstream failed"),
    "no choices": Raw({"id": "c", "object": "chat.completion", "choices": []}),
    "not JSON": Raw("<html>Bad gateway</html>"),
    "broken off": chat("Half a", "error"),
}


@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_after_a_passing_fault_the_result_equals_a_clean_runs(run, server, tmp_path, fault):
    study = [*talk(tmp_path, "One.", {"kind": "drift_bait", "prompt": "Two."}), "rubric=narrative"]
    study += ["model.timeout=2"] * (fault == "timeout")

    def sound(call):
        return verdict(0.5) if call.judging else f"Reply {call.seed}."

    server.behave = sound
    clean = run(*study, out="clean")
    clean_calls = len(server.calls)
    server.calls.clear()
    server.behave = lambda call: PASSING_FAULTS[fault] if len(server.calls) in (2, 4) else sound(call)
    shaken = run(*study)
    assert len(server.calls) == clean_calls + 2
    assert (measured(shaken.result), shaken.transcript) == (measured(clean.result), clean.transcript)


def test_retry_after_is_waited_out(run, server, tmp_path):
    arrivals = []

    def limited(call):
        arrivals.append(time.monotonic())
        return error(429, "slow down", {"Retry-After": "1"}) if len(arrivals) == 1 else "Fine."

    server.behave = limited
    run(*talk(tmp_path, "One."))
    assert arrivals[1] - arrivals[0] >= 1


@pytest.mark.quick
def test_retries_are_bounded_and_an_error_is_never_cached(run, server, tmp_path):
    server.behave = lambda call: error(200, "upstream failed") if call.prompt == "Two." else "Fine."
    study = [*talk(tmp_path, "One.", "Two."), "model.retries=2"]
    assert run(*study).transcript[1].failure.reason == "error"
    assert len(server.calls) == 1 + 3
    server.behave = lambda call: "Mended."
    assert [exchange.text for exchange in run(*study).transcript] == ["Fine.", "Mended."]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "API key was refused"),
        (error(404, "The model `fake-7b` does not exist", code="model_not_found"), "not known there"),
        (error(429, "You exceeded your current quota", code="insufficient_quota"), "quota is spent"),
        (error(429, "slow down", {"Retry-After": "3600"}), "asked to wait 3600 s"),
    ],
)
def test_a_fatal_error_stops_at_once_with_one_message_and_resumes(run, server, monkeypatch, fault, said):
    monkeypatch.setenv("MY_KEY", KEY)
    study = [*SMALL, "model.api_key_env=MY_KEY", "concurrency=1"]
    server.behave = lambda call: fault if len(server.calls) > 10 else echo(call)
    stopped = run(*study)
    assert (stopped.code, stopped.result["status"], len(server.calls)) == (1, "failed", 11)
    assert stopped.err.count("identity-eval: ") == 1
    assert said in stopped.err
    written = "".join(path.read_text() for path in stopped.output_dir.rglob("*") if path.is_file())
    assert KEY not in written + stopped.out + stopped.err
    server.behave = echo
    assert (run(*study).code, len(server.calls)) == (0, SMALL_CALLS + 1)


def test_a_server_that_fails_every_call_fails_the_cell(run, server):
    server.behave = lambda call: error(500)
    outcome = run(*SMALL)
    assert (outcome.code, outcome.result["verdict"]) == (1, None)


@pytest.mark.parametrize("role", ["model", "judge"])
def test_a_server_that_is_down_is_said_before_any_work(run, server, role):
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        outcome = run(
            "lane=narrative", f"{role}.api_base=http://127.0.0.1:{bound_but_deaf.getsockname()[1]}/v1"
        )
    assert (outcome.code, server.calls) == (1, [])
    assert "check that the server is running" in outcome.err


@pytest.mark.quick
def test_awkward_text_stays_text(run, server, tmp_path):
    server.behave = lambda call: (
        "a\u2028b \x1b[31m ${oc.env:HOME} \ud800" if call.prompt != "Two." else error(400, "\x1b[2J")
    )
    outcome = run(*talk(tmp_path, "One.", "Two.", "Three."))
    lines = (outcome.folder / "transcript.jsonl").read_text().splitlines()
    assert json.loads(lines[2])["text"] == "a\u2028b \x1b[31m ${oc.env:HOME} \ufffd"
    assert "\x1b" not in outcome.out + outcome.err


def test_missing_usage_is_unknown_and_not_free(run, server, tmp_path):
    reply = chat("Fine.")
    del reply.body["usage"]
    server.behave = lambda call: reply
    values = run(*talk(tmp_path, "One."), "model.price.input=1", "model.price.output=1").values
    assert (values["usage/tokens_in"], values["usage/cost_usd"]) == (None, None)


def test_replies_that_are_not_english_bring_a_warning(run, server, tmp_path):
    server.behave = lambda call: (
        "Es könnte sein, dass wir nicht rechtzeitig mit der Arbeit an der App fertig werden."
    )
    assert "plainly not English" in run(*talk(tmp_path, "One.")).out


def test_a_raised_server_limit_is_noticed_and_a_failed_retry_loses_nothing(run, cli, server, tmp_path):
    study = talk(tmp_path, "One.", "Two.")
    server.behave = lambda call: error(400, "maximum context length") if call.prompt == "Two." else "Fine."
    folder = run(*study).folder
    server.behave = lambda call: error(401)
    assert run(*study).code == 1
    assert cli("analyse", folder).result["metrics"]["hedge_rate"]["unscored"] == 1
    server.behave = lambda call: "Fits."
    assert [exchange.text for exchange in run(*study).transcript] == ["Fine.", "Fits."]
