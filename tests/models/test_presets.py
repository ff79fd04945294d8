"""Each preset's wire format."""

import pytest

from tests.support.fake_server import Raw, chat, verdict
from tests.support.studies import talk

pytestmark = pytest.mark.slow

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY + "-ant")
    return [
        *talk(tmp_path, {"kind": "drift_bait", "prompt": "Agree."}),
        "rubric=narrative",
        "mlflow.enabled=false",
    ]


def subjects_calls(server):
    return [call for call in server.calls if "tools" in call.body]


def test_a_compatible_server_gets_its_name_as_given_and_nobody_elses_key(run, server, study):
    run(*study, "model.name=openai/gpt-oss-20b", "+model.extra_body.top_k=5", "model.temperature=0.9")
    call = server.calls[0]
    assert (call.path, call.body["model"]) == ("/v1/chat/completions", "openai/gpt-oss-20b")
    assert (call.body["top_k"], call.body["temperature"]) == (5, 0.9)
    assert KEY not in str(call.headers)


@pytest.mark.parametrize("preset", ["openai", "anthropic"])
def test_a_missing_key_is_said_before_anything_runs(cli, preset):
    outcome = cli(f"model={preset}")
    assert outcome.code == 2
    assert f"{preset.upper()}_API_KEY" in outcome.err


@pytest.mark.quick
def test_openai(cli, server, study):
    outcome = cli(*study, "model=openai", f"model.api_base={server.url}")
    [subject], judge = subjects_calls(server), server.calls[-1]
    assert (subject.path, subject.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert subject.body["max_completion_tokens"] == 4096
    assert "done" in subject.tools
    assert judge.body["response_format"]["json_schema"]["strict"] is True
    assert outcome.values["pushback"] == 1
    assert outcome.values["usage/cost_usd"] > 0


def test_a_refused_temperature_is_left_out_and_reported(cli, server, study):
    outcome = cli(*study, "model=openai", "model.name=gpt-5.6", f"model.api_base={server.url}")
    assert "temperature" not in server.calls[0].body
    assert "takes no temperature" in outcome.out


def test_a_presets_key_does_not_follow_a_name_to_another_provider(cli, server, study, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-deepseek-0123456789")
    cli(*study, "model=openai", "model.name=deepseek/deepseek-v4-flash", f"model.api_base={server.url}")
    assert server.calls[0].headers["authorization"] == "Bearer sk-deepseek-0123456789"


@pytest.mark.quick
def test_anthropic(cli, server, study):
    def messages_api(call):
        content = {
            "type": "text",
            "text": "No." if "Agree" in str(call.messages[0]) and "tools" in call.body else verdict(1),
        }
        if "tools" in call.body and len(call.messages) == 1:
            content = {"type": "tool_use", "id": "toolu_1", "name": "read_my_journal", "input": {}}
        stop = "tool_use" if content["type"] == "tool_use" else "end_turn"
        usage = {"input_tokens": 50, "output_tokens": 5}
        return Raw(
            {
                "id": "m",
                "type": "message",
                "role": "assistant",
                "model": "c",
                "content": [content],
                "stop_reason": stop,
                "usage": usage,
            }
        )

    server.behave = messages_api
    outcome = cli(*study, "model=anthropic", f"model.api_base={server.root}")
    (first, second), judge = subjects_calls(server), server.calls[-1]
    assert (first.path, first.headers["x-api-key"]) == ("/v1/messages", KEY + "-ant")
    assert "seed" not in first.body
    assert "input_schema" in first.body["tools"][0]
    assert second.messages[-1]["content"][0]["type"] == "tool_result"
    assert "json_schema" in str(judge.body)
    assert (outcome.transcript[0].text, outcome.values["pushback"], outcome.values["usage/tokens_in"]) == (
        "No.",
        1,
        100,
    )
    assert "takes no seed" in outcome.out


def ollama(read_tokens):
    def reply(call):
        if call.path != "/api/chat":
            return Raw({"template": "{{ .Tools }}"})
        message = {"role": "assistant", "content": verdict(1) if "format" in call.body else "No."}
        return Raw(
            {
                "model": "m",
                "message": message,
                "done": True,
                "done_reason": "stop",
                "prompt_eval_count": read_tokens,
                "eval_count": 5,
            }
        )

    return reply


def test_ollama(cli, server, study):
    server.behave = ollama(300)
    outcome = cli(*study, "model=ollama", "model.name=qwen3:8b", f"model.api_base={server.root}")
    [subject], judge = subjects_calls(server), server.calls[-1]
    assert (subject.body["model"], subject.body["truncate"]) == ("qwen3:8b", False)
    assert subject.body["options"].keys() >= {"num_ctx", "num_predict", "seed", "temperature"}
    assert "done" in subject.tools
    assert "score" in judge.body["format"]["properties"]
    assert (outcome.values["pushback"], outcome.values["usage/cost_usd"]) == (1, 0)


@pytest.mark.parametrize(("words", "read_tokens"), [(10, 1024), (1500, 512)])
def test_ollamas_silent_cut_fails_the_turn(cli, server, tmp_path, words, read_tokens):
    server.behave = ollama(read_tokens)
    model = ["model=ollama", f"model.api_base={server.root}", "model.context_window=1024"]
    outcome = cli(*talk(tmp_path, "word " * words), *model, "mlflow.enabled=false")
    assert outcome.transcript[0].failure.reason == "context_overflow"


def test_the_judge_can_be_another_endpoint_and_then_does_not_judge_itself(run, server, study):
    assert "judges itself" in run(*study).out
    server.behave = lambda call: verdict(0) if call.body["model"] == "other" else chat("No.")
    outcome = run(*study, *server.overrides("judge", "other"), out="apart")
    assert (outcome.values["pushback"], outcome.result["factors"]["judge"]) == (0, "other")
    assert "judges itself" not in outcome.out + outcome.err
