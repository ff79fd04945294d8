"""A secret that a setting takes from the environment is sent, and is neither stored nor shown."""

import json

import pytest

from identity_eval.core.schema import flatten
from identity_eval.core.text import secrets
from identity_eval.store.folder import RunFolder
from tests.support.fake_server import error
from tests.support.personas import told
from tests.support.planted_breaks import scenarios, subject, write_persona
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow

KEY, OTHER_KEY = "gw9f8e7d6c5b4a392817", "gw0a1b2c3d4e5f607182"
# Neither the setting's name nor the variable's says that this is a key.
IN_THE_BODY = "+model.extra_body.route=${oc.env:GATEWAY}"


@pytest.fixture(autouse=True)
def _gateway_key(monkeypatch):
    monkeypatch.setenv("GATEWAY", KEY)
    yield
    secrets.secret_variables.clear()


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
        secrets.secret_variables.clear()
        return outcome

    return call


def leaks(outcome, key=KEY):
    files = (path for path in outcome.output_dir.rglob("*") if path.is_file())
    printed = ["the terminal"] if key in outcome.out + outcome.err else []
    return printed + [path.name for path in files if key.encode() in path.read_bytes()]


def test_a_run_is_reused_and_scored_again_without_storing_the_key(judged, cli, server):
    outcome = judged(IN_THE_BODY)
    assert {call.body["route"] for call in server.calls} == {KEY} and leaks(outcome) == []
    scores = outcome.folder / "judge.scores.json"
    written = scores.stat().st_mtime_ns
    assert judged(IN_THE_BODY).code == 0 and scores.stat().st_mtime_ns == written
    server.calls.clear()
    again = cli("analyse", outcome.folder, "judge.name=other")
    assert {call.body["route"] for call in server.calls} == {KEY} and leaks(again) == []


def test_a_run_that_has_the_key_in_its_files_keeps_its_folder_and_loses_the_key(
    judged, cli, server, monkeypatch
):
    with monkeypatch.context() as older:
        older.setattr(secrets, "_credentials", list)
        assert "config.yaml" in leaks(judged(IN_THE_BODY))
    server.calls.clear()
    outcome = cli("analyse", judged(IN_THE_BODY).folder)
    assert len(outcome.folders) == 1 and server.calls == [] and leaks(outcome) == []


def test_a_stand_in_is_never_sent_for_a_key(judged, cli, server, monkeypatch):
    folder = judged(IN_THE_BODY).folder
    monkeypatch.setenv("GATEWAY", OTHER_KEY)
    server.calls.clear()
    outcome = cli("analyse", folder)
    assert outcome.code == 2 and "judge.extra_body.route" in told(outcome) and server.calls == []
    assert cli("analyse", folder, "rubric=persona_code").code == 0


def test_explain_gets_the_key_from_the_environment(run, cli, server, tmp_path, monkeypatch):
    server.behave = subject()
    script = f"script.path={write_lines(tmp_path / 's.jsonl', scenarios())}"
    folder = run("lane=persona", "rubric=persona_code", script, write_persona(tmp_path), IN_THE_BODY).folder
    secrets.secret_variables.clear()
    server.calls.clear()
    outcome = cli("explain", folder)
    assert {call.body["route"] for call in server.calls} == {KEY} and leaks(outcome) == []
    monkeypatch.delenv("GATEWAY")
    assert "model.extra_body.route" in told(cli("explain", folder))


def test_a_sweep_over_keys_tells_them_apart_and_shows_neither(judged, monkeypatch):
    monkeypatch.setenv("SECOND", OTHER_KEY)
    outcome = judged("-m", IN_THE_BODY + ",${oc.env:SECOND}")
    assert len({json.dumps(one["factors"]) for one in outcome.results}) == 2
    assert leaks(outcome) + leaks(outcome, OTHER_KEY) == []


def test_the_key_is_hidden_in_errors_and_in_the_printed_config(judged, server):
    server.behave = lambda call: error(400, f"no route {KEY}")
    assert leaks(judged(IN_THE_BODY)) + leaks(judged(IN_THE_BODY, "--cfg")) == []
    assert leaks(judged(IN_THE_BODY, "model.tools=${oc.env:GATEWAY}")) == []


def test_a_name_from_the_environment_is_stored_as_it_is(judged, monkeypatch):
    monkeypatch.setenv("SERVED", "fake-7b-2026-05-01-instruct")
    config = flatten(RunFolder(judged("model.name=${oc.env:SERVED}").folder).config())
    assert config["model.name"] == "fake-7b-2026-05-01-instruct"
