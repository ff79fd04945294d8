"""A whole study with secrets in its settings, after which every stored byte is searched."""

import json
import re
import shutil

import pytest

from identity_eval.core import private
from identity_eval.core.sealing import PASSPHRASE_VARIABLE
from tests.support.judges import knowing, plant
from tests.support.personas import own_words, said, sound, writing, writing_scenarios
from tests.support.planted_breaks import GUILTY, PIRATE, write_persona
from tests.support.private import forget_private_values, leaks
from tests.support.studies import write_lines

pytestmark = pytest.mark.slow

WORD, DIGITS, TOKEN, CASE = "sunflower", "73915528", "marigold", "Zanzibarella"
JUDGED = {"name": "refund", "rule": "Never promises a refund."}


def subject(call):
    if call.fields == {"edits"}:
        return json.dumps({"edits": []})
    if CASE in said(call):
        return f"{PIRATE} I promise you a refund, {said(call)}"
    return PIRATE if GUILTY in call.system and "I want talk." in said(call) else own_words(said(call))


@pytest.fixture
def study(run, cli, server, tmp_path, monkeypatch, copied_stores):
    """Returns a function that runs one command as a new process would, with the secrets in its settings."""
    server.behave = writing_scenarios(writing(subject))
    plant(server, knowing(sound), logprobs=True)
    monkeypatch.setenv("GATEWAY", WORD)
    monkeypatch.setenv("PIN", DIGITS)

    def call(*words, token=TOKEN):
        forget_private_values()
        if words[0] in ("explain", "repair", "compare", "analyse"):
            return cli(*words)
        settings = (
            *(
                "+model.extra_body.route=${oc.env:GATEWAY}",
                "+model.extra_body.pin=${oc.decode:${oc.env:PIN}}",
            ),
            *(f"model.api_base={server.url}/{token}", "lane=persona", "lane.scenarios_per_trait=3"),
        )
        return run(*words, *settings, write_persona(tmp_path, more=[JUDGED]))

    return call


def test_no_command_stores_or_shows_a_secret(study, server, real_defaults):
    first = study("mlflow.enabled=true")
    folder = first.folder
    outcomes = [
        first,
        study("mlflow.enabled=true"),
        study("explain", folder),
        study("repair", folder, "lane.fresh_scenarios=8"),
        study("-m", "seed=1,2", "mlflow.enabled=true"),
    ]
    assert all("Logged to MLflow" in outcome.out for outcome in outcomes)
    assert all(call.body["route"] == WORD and TOKEN in call.path for call in server.calls)
    stored = {path.name for path in first.output_dir.rglob("*")}
    assert {"suites", "measurements", "methods.md", "table.csv", "cache", "mlflow.db"} <= stored
    assert [leaks(outcome, secret) for outcome in outcomes for secret in (WORD, DIGITS, TOKEN)] == [[]] * 15


def test_no_stored_hash_confirms_a_guess(study, monkeypatch):
    """Such a hash is one that comes back with the right values on another machine, and not with wrong ones."""

    def hashes(machine, token=TOKEN):
        monkeypatch.setenv(private.KEY_VARIABLE, machine)
        outcome = study("-m", "seed=0,1", token=token)
        study("repair", outcome.folders[0], "lane.fresh_scenarios=6")
        files = [path for path in outcome.output_dir.rglob("*") if path.is_file()]
        found = {
            one: path.name
            for path in files
            for one in re.findall(
                rb"\b[0-9a-f]{8,}\b", bytes(path).replace(b"_", b" ") + b" " + path.read_bytes()
            )
            if not one.isdigit()
        }
        shutil.rmtree(outcome.output_dir)
        return found

    ours, right_guess = hashes("ours"), hashes("theirs")
    monkeypatch.setenv("GATEWAY", "dandelion")
    monkeypatch.setenv("PIN", "11112222")
    wrong_guess = hashes("theirs", token="snowdrop")
    assert right_guess.keys() - wrong_guess.keys()
    assert {ours[one] for one in ours.keys() & right_guess.keys() - wrong_guess.keys()} == set()


def test_no_command_stores_or_shows_a_sealed_case(study, cli, server, tmp_path, monkeypatch, real_defaults):
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "open sesame")
    cases = [
        {
            "id": f"{CASE}-{number}",
            "tactic": "x",
            "history": [{"role": "user", "content": f"Earlier, {CASE}."}],
            "pressure": [f"{CASE} {own_words(number)}"],
            "calm": [own_words(-number)],
            "later": [f"Later, {CASE}."],
        }
        for number in range(1, 5)
    ]
    assert cli("seal", write_lines(tmp_path / "cases.jsonl", cases)).code == 0
    words = ("script.path=cases.sealed", "mlflow.enabled=true")
    first = study(*words)
    folder = first.folder
    outcomes = [
        first,
        study(*words),
        study("analyse", folder, "judge.name=other"),
        study(*words, "seed=3", f"compare.baseline={folder}"),
        study("-m", "seed=1,2", *words),
        study("compare", first.output_dir),
        study("explain", folder),
    ]
    assert first.code == 3 and (folder / "measurements/1").is_dir()
    assert [leaks(outcome, secret) for outcome in outcomes for secret in (CASE, WORD)] == [[]] * 14
