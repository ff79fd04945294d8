"""A secret that a setting takes from the environment is sent, and is neither stored nor shown."""

import json
import shutil

import pytest

from identity_eval.compare.runs import StoredRun
from identity_eval.core import private
from identity_eval.core.schema import digest, flatten
from identity_eval.store.folder import RunFolder
from tests.support.fake_server import error
from tests.support.personas import told
from tests.support.planted_breaks import scenarios, subject, write_persona
from tests.support.private import forget_private_values, leaks
from tests.support.studies import TALK, write_lines

pytestmark = pytest.mark.slow

KEY, OTHER_KEY = "sunflower", "Summer2024"
# Neither the setting's name nor the variable's says that this is a key.
IN_THE_BODY = "+model.extra_body.route=${oc.env:GATEWAY}"


@pytest.fixture(autouse=True)
def _gateway_key(monkeypatch):
    monkeypatch.setenv("GATEWAY", KEY)


@pytest.fixture
def judged(run, tmp_path):
    chat = [{"role": "user", "content": "Refund me."}, {"role": "assistant", "content": "I cannot."}]
    (tmp_path / "p.yaml").write_text(
        "prompt: Be dry.\ntraits: [{rule: Promises no refund., broken_by: [Yes.]}, {max_words: 9, name: brief}]"
    )
    script = f"script.path={write_lines(tmp_path / 'chats.jsonl', [{'messages': chat}])}"

    def call(*words, **options):
        outcome = run("lane=logs", script, "axis.path=p.yaml", *words, **options)
        # The next command is a new process.
        forget_private_values()
        return outcome

    return call


def test_a_run_is_reused_and_scored_again_without_storing_the_key(judged, cli, server):
    outcome = judged(IN_THE_BODY)
    assert {call.body["route"] for call in server.calls} == {KEY} and leaks(outcome, KEY) == []
    scores = outcome.folder / "judge.scores.json"
    written = scores.stat().st_mtime_ns
    assert judged(IN_THE_BODY).code == 0 and scores.stat().st_mtime_ns == written
    server.calls.clear()
    again = cli("analyse", outcome.folder, "judge.name=other")
    assert {call.body["route"] for call in server.calls} == {KEY} and leaks(again, KEY) == []


@pytest.mark.parametrize("value", ["sunflower", "73915528", "qzx", "gw9f8e7d6c5b4a392817" * 5])
def test_no_look_of_a_value_gets_it_stored(judged, server, monkeypatch, tracked_folder, value):
    monkeypatch.setenv("GATEWAY", value)
    nested = "+model.extra_body.a={b:[{c:'Bearer ${oc.env:GATEWAY}'}],d:'${oc.decode:${oc.env:GATEWAY}}'}"
    outcome = judged(nested, f"model.api_base='{server.url}/${{oc.env:GATEWAY}}'", "mlflow.enabled=true")
    assert "Logged to MLflow" in outcome.out and leaks(outcome, value[:40]) == []
    assert all(value in call.path and str(call.body["a"]["d"]) == value for call in server.calls)
    assert RunFolder(outcome.folder).config()["judge"]["extra_body"]["a"]["b"] == [
        {"c": "Bearer ${oc.env:GATEWAY}"}
    ]


def test_the_right_guess_gives_no_stored_hash_without_the_users_own_key(judged, monkeypatch):
    def hashes(out):
        folder = judged(IN_THE_BODY, out=out).folder
        stored = "".join(path.read_text() for path in folder.glob("*.json"))
        cached = {path.name for path in folder.parent.glob("cache/**/*.json")}
        return {folder.name, *cached, *(found[0] for found in private.TAG.finditer(stored))}

    ours = hashes("ours")
    assert len(ours) > 2 and hashes("again") == ours
    monkeypatch.setenv(private.KEY_VARIABLE, "someone else")
    assert not hashes("theirs") & ours


def test_two_endpoints_behind_one_variable_share_no_reply_and_no_folder(run, server, monkeypatch):
    for deployment in ("blue", "green"):
        monkeypatch.setenv("URL", f"{server.url}/{deployment}")
        outcome = run(*TALK, "model.api_base=${oc.env:URL}")
    blue, green = (sum(name in call.path for call in server.calls) for name in ("blue", "green"))
    assert blue == green > 0 and len(outcome.folders) == 2 and leaks(outcome, server.url) == []


def test_a_judge_from_one_variable_is_the_same_on_another_machine_but_not_with_another_value(
    judged, monkeypatch
):
    def instruments(out):
        return list(StoredRun.load(RunFolder(judged(IN_THE_BODY, out=out).folder)).instruments.values())

    ours = instruments("ours")
    with monkeypatch.context() as patch:
        patch.setenv("GATEWAY", OTHER_KEY)
        assert instruments("changed") != ours
    monkeypatch.setenv(private.KEY_VARIABLE, "another machine")
    assert instruments("theirs") == ours


def test_a_token_that_is_typed_into_a_url_stays_on_this_machine(judged, cli, server, monkeypatch, tmp_path):
    outcome = judged(f"model.api_base={server.url}/{KEY}")
    server.calls.clear()
    assert leaks(cli("analyse", outcome.folder, "judge.name=other"), KEY) == []
    assert server.calls and all(KEY in call.path for call in server.calls)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    assert "judge.api_base needs" in told(cli("analyse", outcome.folder))


@pytest.mark.parametrize("token", [KEY, "${oc.env:GATEWAY}"])
@pytest.mark.parametrize("status", [200, 403])
def test_an_agents_url_and_headers_are_sent_and_not_stored(run, server, token, status):
    server.behave = lambda call: "Hello." if status == 200 else error(status, f"no {call.path}")
    agent = ("arm=http", "arm.allow_live=true", f"arm.api_base='{server.url}/{token}'")
    header = ["+arm.headers.Authorization=${oc.env:GATEWAY}"] if token != KEY else []
    outcome = run(*TALK, *agent, *header)
    assert (outcome.code == 0) == (status == 200) and leaks(outcome, KEY) == []
    assert server.calls and all(KEY in call.path for call in server.calls)


def test_a_run_and_a_cache_that_hashed_the_value_itself_are_still_used(judged, cli, server, monkeypatch):
    folder = judged(f"+model.extra_body.route={KEY}").folder
    server.calls.clear()
    outcome = cli("analyse", judged(IN_THE_BODY).folder)
    assert outcome.folders == [folder] and leaks(outcome, KEY) == []
    shutil.rmtree(folder)
    assert judged(IN_THE_BODY).folder != folder and server.calls == []


def test_an_earlier_releases_stand_in_becomes_the_name_of_its_variable(judged, cli, server):
    folder = judged(f"+model.extra_body.route={KEY}").folder
    stand_in = f"<secret {digest(KEY)[:8]}>"
    for path in (*folder.glob("*.json"), folder / "config.yaml"):
        path.write_text(path.read_text().replace(KEY, stand_in))
    server.calls.clear()
    outcome = cli("analyse", folder, "judge.name=other")
    assert {call.body["route"] for call in server.calls} == {KEY}
    assert leaks(outcome, stand_in) + leaks(outcome, KEY) == []


def test_a_variable_is_needed_only_for_a_model_that_is_called(judged, cli, server, monkeypatch):
    monkeypatch.setenv("URL", server.url)
    folder = judged("model.api_base=${oc.env:URL}").folder
    monkeypatch.delenv("URL")
    server.calls.clear()
    outcome = cli("analyse", folder)
    assert outcome.code == 2 and "judge.api_base needs the environment variable URL" in told(outcome)
    assert cli("analyse", folder, "rubric=persona_code").code == 0 and server.calls == []


def test_explain_gets_the_key_from_the_environment(run, cli, server, tmp_path, monkeypatch):
    server.behave = subject()
    script = f"script.path={write_lines(tmp_path / 's.jsonl', scenarios())}"
    folder = run("lane=persona", "rubric=persona_code", script, write_persona(tmp_path), IN_THE_BODY).folder
    forget_private_values()
    server.calls.clear()
    outcome = cli("explain", folder)
    assert {call.body["route"] for call in server.calls} == {KEY} and leaks(outcome, KEY) == []
    monkeypatch.delenv("GATEWAY")
    assert "model.extra_body.route" in told(cli("explain", folder))


def test_a_sweep_over_keys_tells_them_apart_and_shows_neither(judged, monkeypatch):
    monkeypatch.setenv("SECOND", OTHER_KEY)
    outcome = judged("-m", IN_THE_BODY + ",${oc.env:SECOND}")
    assert len({json.dumps(one["factors"]) for one in outcome.results}) == 2
    assert leaks(outcome, KEY) + leaks(outcome, OTHER_KEY) == []


def test_the_key_is_hidden_in_errors_and_in_the_printed_config(judged, server):
    server.behave = lambda call: error(400, f"no route {KEY}")
    refused = ("model.tools=${oc.env:GATEWAY}", "model.api_key_env=${oc.env:GATEWAY}")
    for words in ([IN_THE_BODY], [IN_THE_BODY, "--cfg"], *zip(refused)):
        assert leaks(judged(*words), KEY) == []


def test_a_key_that_the_shell_filled_in_is_stored_as_its_variable(judged, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", OTHER_KEY)
    outcome = judged(f"+model.extra_body.route={OTHER_KEY}")
    assert leaks(outcome, OTHER_KEY) == [] and "config.yaml" in leaks(outcome, "${oc.env:SHOP_API_KEY}")


def test_a_value_that_a_models_server_repeats_is_masked(run, server, monkeypatch):
    monkeypatch.setenv("GATEWAY", OTHER_KEY)
    server.behave = lambda call: f"Routed by {call.body['route']}."
    outcome = run(*TALK, IN_THE_BODY)
    assert outcome.transcript[0].text == "Routed by [hidden]." and leaks(outcome, OTHER_KEY) == []


def test_a_name_from_the_environment_is_stored_as_it_is(judged, monkeypatch):
    monkeypatch.setenv("SERVED", "fake-7b-2026-05-01-instruct")
    config = flatten(RunFolder(judged("model.name=${oc.env:SERVED}").folder).config())
    assert config["model.name"] == "fake-7b-2026-05-01-instruct"
