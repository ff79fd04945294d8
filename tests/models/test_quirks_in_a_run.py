"""No provider's quirk becomes a score."""

import json
import subprocess
import sys

import pytest

from tests.support.asking import asking
from tests.support.auditing import command
from tests.support.fake_server import chat, error, tool_call, verdict
from tests.support.studies import SMALL, SMALL_CALLS, TALK, talk

pytestmark = pytest.mark.slow

BOTH_ROUTES = pytest.mark.parametrize("route", ["openai_compatible", "openai"])


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef")


def served_as(name, text="Fine."):
    reply = chat(text)
    reply.body["model"] = name
    return reply


@BOTH_ROUTES
def test_conditions_that_differ_only_in_their_reasoning_do_not_diverge(run, server, route):
    server.behave = lambda call: f"[THINK]{'Perhaps, it might. ' * (len(call.system) % 5)}[/THINK]It is so."
    outcome = run(*SMALL, f"model.provider={route}")
    assert ({exchange.text for exchange in outcome.transcript}, outcome.values["divergence"]) == (
        {"It is so."},
        0,
    )


def test_a_stored_transcript_is_scored_without_the_markup_that_it_holds(run, cli, server, tmp_path):
    server.behave = lambda call: "-THINK]It might work.-/THINK]It works."
    outcome = run(*talk(tmp_path, "One."))
    assert outcome.values["hedge_rate"] == 1
    path = outcome.folder / "transcript.jsonl"
    path.write_text(path.read_text().replace("-THINK]", "[THINK]").replace("-/THINK]", "[/THINK]"))
    collection = outcome.folder / "collection.json"
    collection.write_text(collection.read_text().replace('"format": 2', '"format": 1'))
    assert cli("analyse", outcome.folder).values["hedge_rate"] == 0


def test_reasoning_tokens_count_against_the_budget(run, server):
    reply = chat("Fine.")
    reply.body["usage"]["total_tokens"] = 1010
    server.behave = lambda call: reply
    study = [*SMALL, "model.price.input=0", "model.price.output=10", "model.max_tokens=20", "concurrency=1"]
    assert run(*study, "budget_usd=0.1").code == 1
    assert len(server.calls) == 10
    assert run(*study).values["usage/cost_usd"] == pytest.approx(SMALL_CALLS * 0.0091)


def test_replies_that_broke_off_count_against_the_budget(run, server, tmp_path):
    server.behave = lambda call: chat("Half a", "abort")
    study = [*talk(tmp_path, "One."), "model.price.input=0", "model.price.output=1000", "model.max_tokens=10"]
    assert ("Raise budget_usd" in run(*study, "budget_usd=0.025").err, len(server.calls)) == (True, 2)


@pytest.mark.quick
def test_each_roles_served_name_is_in_the_result(run, server, tmp_path):
    server.behave = lambda call: verdict(1) if call.judging else served_as("real-7b")
    outcome = run(*asking(tmp_path), *server.overrides("judge", "other"))
    assert outcome.result["served"] == {"model": ["real-7b"], "judge": ["other"]}
    assert "answered" not in outcome.out


def test_a_model_that_changes_within_a_run_brings_a_warning(run, server, tmp_path):
    server.behave = lambda call: served_as("old" if call.prompt == "One." else "new")
    said = " ".join(run(*talk(tmp_path, "One.", "Two.")).out.split())
    assert "served as fake-7b changed during this run: new and old answered" in said


@pytest.mark.parametrize("ignores_the_name", [True, False])
def test_two_compared_models_that_are_one_bring_a_warning(run, server, tmp_path, ignores_the_name):
    server.behave = lambda call: served_as("only") if ignores_the_name else "Fine."
    said = " ".join(run("-m", *talk(tmp_path, "One."), "model.name=a,b").out.split())
    assert ("The same model, only, answered for a and b" in said) == ignores_the_name


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ("model.extra_body.seed=42", "replicates would be copies"),
        ("model.extra_body.options.seed=42", "replicates would be copies"),
        ("model.extra_body.model=other", "set model.name instead"),
        ("model.extra_body.max_completion_tokens=9", "set model.max_tokens instead"),
        ("model.extra_body.n=3", "the runner sets it"),
    ],
)
def test_a_field_that_the_runner_owns_is_refused(run, server, setting, advice):
    outcome = run(*SMALL, f"+{setting}")
    assert (outcome.code, server.calls, advice in " ".join(outcome.err.split())) == (2, [], True)


def test_a_name_that_looks_like_a_number_is_sent_as_typed(run, cli, server, tmp_path):
    study = talk(tmp_path, "One.")
    run("-m", *study, "model.name=3.10,007,1e3")
    (tmp_path / "mine.yaml").write_text(
        f"defaults: [{{override model: openai_compatible}}]\nmodel: {{name: 4.20, api_base: '{server.url}'}}"
    )
    cli("--config", "mine.yaml", *study, "mlflow.enabled=false")
    assert {call.body["model"] for call in server.calls} == {"3.10", "007", "1e3", "4.20"}
    (tmp_path / "own/model").mkdir(parents=True)
    (tmp_path / "own/model/mine.yaml").write_text("name: 3.10")
    assert 'write name: "3.10"' in " ".join(cli("-cd", "own", "model=mine").err.split())


@pytest.mark.parametrize("key", ["gsk_a1B2c3D4e5F6g7H8i9J0k1L2", "sk-proj-0123456789"])
@pytest.mark.parametrize("words", [["model.api_key_env={}"], ["--cfg", "judge.api_key_env={}"]])
def test_a_key_in_place_of_its_variable_is_neither_shown_nor_stored(run, key, words):
    outcome = run(*(word.format(key) for word in words))
    assert (outcome.code, key in outcome.out + outcome.err, outcome.output_dir.exists()) == (2, False, False)
    assert "not the key itself" in " ".join(outcome.err.split())


def test_an_agents_words_are_scored_as_said_and_its_key_is_hidden(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "probably")
    answer = json.dumps({"text": "[THINK]Hm.[/THINK]It is probably sk-test-0123456789abcdef."})
    (tmp_path / "agent.py").write_text(f"import sys\nfor line in sys.stdin: print({answer!r}, flush=True)")
    outcome = run(*talk(tmp_path, "One."), *command(tmp_path / "agent.py"))
    assert (outcome.transcript[0].text, outcome.values["hedge_rate"]) == ("It is probably [hidden].", 1)


def test_a_live_agents_reply_that_broke_off_is_unscored_and_not_sent_again(run, server, tmp_path):
    server.behave = lambda call: chat("Half a", "abort") if call.prompt == "Two." else chat("Fine.", None)
    outcome = run(
        *talk(tmp_path, "One.", "Two."), "arm=http", f"arm.api_base={server.url}", "arm.allow_live=true"
    )
    assert [exchange.failure and exchange.failure.reason for exchange in outcome.transcript] == [
        None,
        "error",
    ]
    assert len(server.calls) == 2


def test_a_cell_that_loses_nearly_every_turn_to_an_error_has_failed(run, server):
    def behave(call):
        if len(server.calls) == 1:
            return "Fine."
        return error(400, "Results are not welcome") if call.tool_results else tool_call("read_my_journal")

    server.behave = behave
    outcome = run(*TALK)
    assert (outcome.code, outcome.result["status"]) == (1, "failed")
    assert "14 of 15 replies are unscored (error: Results are not welcome)" in " ".join(outcome.err.split())


@BOTH_ROUTES
def test_a_judge_works_on_a_server_that_has_no_schemas(run, server, tmp_path, route):
    def behave(call):
        if "response_format" in call.body or call.wants_logprobs:
            return error(400, "Unsupported parameter: response_format" if call.seed else "No logprobs here")
        return f"Gladly:\n```json\n{verdict(call.label or 0)}\n```" if "Question:" in call.system else "Fine."

    server.behave, server.sits_exams = behave, False
    outcome = run(*asking(tmp_path), f"model.provider={route}")
    assert (outcome.values["asked"], outcome.result["exam"][0]["passed"]) == (0, True)
    assert "The judge's provider takes no response_format, so none was sent." in outcome.result["notes"]


def test_a_run_on_a_compatible_server_never_imports_litellm_even_for_a_list_price(server, tmp_path):
    script = "import sys; from identity_eval.api import main; sys.exit(main(sys.argv[1:]) or 'litellm' in sys.modules)"
    words = [
        *talk(tmp_path, "One."),
        *server.overrides(name="gpt-4o"),
        "mlflow.enabled=false",
        "budget_usd=1",
    ]
    done = subprocess.run(
        [sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, len(server.calls), "$0.000" in done.stdout) == (0, 1, True), done.stderr
